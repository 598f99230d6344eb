"""A crash while a volume is made needs no repair, and no other empty directory becomes a brick."""

import contextlib
import fcntl
import os
import shutil

import pytest

from harness.remote import RemoteBrick, verify_once_healed
from harness.support import assert_refused, finish, opened, wait_until


@pytest.fixture(params=["directories", "daemons"])
def volume(request, new_volume, new_remote_volume):
    """A new one, not mounted."""
    return new_volume() if request.param == "directories" else new_remote_volume("brick-timeout=1s")


def in_order_of_making(volume):
    return sorted(volume.bricks, key=lambda brick: brick.path.stat().st_ino)


def is_pledged(brick):
    return any(brick.path.glob(".mwfs/pledges/*/identity"))


def is_made(brick):
    return (brick.path / ".mwfs/identity").exists()


@contextlib.contextmanager
def held_up(brick):
    """Each step in making a brick waits for this lock."""
    with opened(brick.path, os.O_RDONLY) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield


def crash_while_making(volume, made):
    """With none made, the last brick is not pledged either."""
    bricks = in_order_of_making(volume)
    daemons = [brick for brick in bricks if isinstance(brick, RemoteBrick)]
    with contextlib.ExitStack() as later:
        with contextlib.ExitStack() as at_first:
            (at_first if made else later).enter_context(held_up(bricks[2]))
            mounting = volume.programs.start("mwfs", "-f", *volume.arguments())
            wait_until(lambda: is_pledged(bricks[1]), "the second pledge")
            if made:
                later.enter_context(held_up(bricks[1]))
        wait_until(lambda: sum(map(is_made, bricks)) == min(made, 1), "the first brick")
        if made == 2:
            second = later.pop_all()
            later.enter_context(held_up(bricks[2]))
            second.close()
            wait_until(lambda: is_made(bricks[1]), "the second brick")
        mounting.kill()
        finish(mounting, check=False)
        for brick in daemons:
            brick.kill()
    for brick in daemons:
        brick.start()
    assert sum(map(is_made, bricks)) == made


@contextlib.contextmanager
def shut_down(bricks):
    daemons = [brick for brick in bricks if isinstance(brick, RemoteBrick)]
    for brick in daemons:
        brick.stop()
    yield
    for brick in daemons:
        brick.start()


def take_disk_away(brick):
    """Leaves an empty mount point."""
    with shut_down([brick]):
        brick.path.rename(brick.path.with_suffix(".disk"))
        brick.path.mkdir()


def bring_disk_back(brick):
    assert os.listdir(brick.path) == []
    with shut_down([brick]):
        brick.path.with_suffix(".disk").rename(brick.path)


@pytest.mark.parametrize("made", [0, 1, 2])
def test_the_next_mount_finishes_the_volume(volume, made):
    crash_while_making(volume, made)
    assert volume.mount_in_background().stderr == ""
    (volume.path / "file").write_bytes(b"data")
    assert list(verify_once_healed(volume)) == ["file"]
    assert not any(map(is_pledged, volume.bricks))


def test_only_the_directories_that_were_pledged_are_finished(volume):
    crash_while_making(volume, 1)
    _, second, third = in_order_of_making(volume)
    for brick in (second, third):
        take_disk_away(brick)
    assert_refused(volume.mount_in_background(check=False), 1, "empty", "mount its disk")

    bring_disk_back(second)
    assert f"{third.address} is empty" in volume.mount_in_background().stderr
    (volume.path / "file").write_bytes(b"data")
    volume.unmount()

    bring_disk_back(third)
    assert list(verify_once_healed(volume.mount())) == ["file"]


def test_a_pledge_to_another_volume_counts_for_nothing(volume, new_volume):
    other = new_volume()
    crash_while_making(other, 1)
    volume.mount().unmount()
    brick = volume.bricks[0]
    with shut_down([brick]):
        shutil.rmtree(brick.path)
        in_order_of_making(other)[2].path.rename(brick.path)
    assert f"{brick.address} is empty" in volume.mount_in_background().stderr
    assert is_pledged(brick) and not is_made(brick)
