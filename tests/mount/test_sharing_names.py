"""Files and directories that one mount renames or removes while others use them."""

import errno
import os

import pytest

from harness.child import shared_number
from harness.sharing import Agent, Team, verify_all
from harness.support import KIB, drop_cache, noise, opened, wait_until


def version(number):
    return b"%8d" % number * (1 + number * 397 % 3000)


def replace(root, content):
    (root / "new").write_bytes(content)
    os.rename(root / "new", root / "file")


@pytest.mark.parametrize("steps", [15, pytest.param(1000, marks=pytest.mark.soak)])
def test_a_file_that_is_replaced_by_rename_is_always_whole_and_fresh(new_mounts, steps):
    mounts, published = new_mounts(), shared_number()

    def replace_or_read(root, number, step):
        if number == 0:
            replace(root, version(step + 1))
            published.value = step + 1
        else:
            at_least, content = published.value, (root / "file").read_bytes()
            assert content == version(int(content[:8])) and int(content[:8]) >= at_least

    replace(mounts[0].path, version(0))
    with Team([*mounts, mounts[0]], replace_or_read) as team:
        team.wait_for_steps(steps)
        team.finish()
    assert list(verify_all(mounts)) == ["file"]


def bricks_with_object_of_size(bricks, size):
    def has_one(brick):
        try:
            return any(path.stat().st_size == size
                       for path in (brick.path / ".mwfs/objects").rglob("*"))
        except FileNotFoundError:
            return True  # look again

    return sum(map(has_one, bricks))


def test_a_replaced_file_lasts_until_the_last_mount_closes_it(new_mounts):
    first, second, third = mounts = new_mounts()
    old = noise(300 * KIB + 1)
    replace(first.path, old)
    with opened(third.path / "file", os.O_RDONLY) as last:
        with opened(second.path / "file", os.O_RDWR) as fd:
            replace(first.path, b"new")
            assert os.fstat(fd).st_nlink == 0
            os.pwrite(fd, b"still here", 0)
        verify_all(mounts)
        drop_cache(last)
        assert os.read(last, 2 * len(old)) == b"still here" + old[10:]
        assert bricks_with_object_of_size(first.bricks, len(old)) == 3
    wait_until(lambda: not bricks_with_object_of_size(first.bricks, len(old)), "its space")
    assert verify_all(mounts)["file"]["size"] == len(b"new")


@pytest.mark.parametrize("rounds", [8, pytest.param(200, marks=pytest.mark.soak)])
def test_of_two_crossing_renames_one_fails(new_mounts, rounds):
    """They have no directory in common, and go by descriptors, so no lookup keeps them apart."""
    def succeeds(agent):
        try:
            agent.finish()
        except OSError as error:
            assert error.errno == errno.EINVAL
            return False
        return True

    mounts = new_mounts()
    with Agent() as one, Agent() as other:
        for top in map(str, range(rounds)):
            for side in ("left", "right"):
                (mounts[2].path / top / side / side / "inner").mkdir(parents=True)
            moves = []
            for agent, root, own, far in ((one, mounts[0].path / top, "left", "right"),
                                          (other, mounts[1].path / top, "right", "left")):
                moves.append((agent, own, *(agent.call(os.open, path, os.O_RDONLY)
                                            for path in (root / own, root / far / far / "inner"))))
            for agent, name, source, target in moves:
                agent.begin(os.rename, name, name, src_dir_fd=source, dst_dir_fd=target)
            assert succeeds(one) + succeeds(other) == 1
            for agent, _, *descriptors in moves:
                for fd in descriptors:
                    agent.call(os.close, fd)
    assert len(verify_all(mounts)) == 7 * rounds
