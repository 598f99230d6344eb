"""A wrong command ends with one line that names the cause. Nothing is mounted or changed."""

import os

import pytest

from harness import tree
from harness.machine import mounts_under
from harness.support import NOBODY, assert_refused, run
from harness.volume import DirectoryBrick

USAGE, FAILED = 2, 1


@pytest.fixture
def volume(new_volume):
    """A new one, not mounted."""
    return new_volume()


@pytest.fixture
def refuses(volume, scratch):
    """Runs mwfs with the volume's arguments as they now stand, or with others."""
    def check(status, *words, arguments=None):
        mounts, before = mounts_under(scratch), tree.snapshot(scratch)
        arguments = volume.arguments() if arguments is None else arguments
        result = volume.programs.run("mwfs", *arguments, check=False, cwd=scratch)
        assert_refused(result, status, *words)
        assert result.stderr.startswith("mwfs: ")
        assert mounts_under(scratch) == mounts
        tree.assert_same(tree.snapshot(scratch), before, tree.COPIED, "after the refusal")

    return check


@pytest.mark.parametrize("options, words", [
    ("windw=1M", ["windw", "window"]),
    ("confirm=2", ["confirms"]),
    ("window=lots", ["window", "lots"]),
    ("window=-1", ["window"]),
    ("window=", ["window"]),
    ("window", ["window"]),
    ("window=99999999999999999999G", ["window"]),
    ("window=1\n2", ["window"]),
    ("flush-behind=maybe", ["flush-behind", "maybe"]),
    ("timeout=soon", ["timeout", "soon"]),
    ("map=xyz", ["map"]),
    ("block-size=1K", ["block-size", "4K"]),
    ("block-size=8M", ["block-size", "4M"]),
    ("confirms=0", ["confirms"]),
    ("confirms=1.5", ["confirms"]),
    ("confirms=4", ["confirms", "3"]),
    ("multi-write=4", ["multi-write", "3"]),
    ("multi-write=1,redundancy=2", ["redundancy", "multi-write"]),
    ("confirms=2,min-confirms=3", ["min-confirms"]),
    ("block-size=1M,commit-buffer=512K", ["commit-buffer", "block-size"])], ids=repr)
def test_a_wrong_option_value_or_combination(volume, refuses, options, words):
    volume.options = options
    refuses(USAGE, *words)


@pytest.mark.parametrize("arguments", [
    [], ["-o"], ["-o", "window=1M"], ["--bogus", "x"], ["-Z", "x"], ["a", "b", "c"]], ids=repr)
def test_wrong_usage(refuses, arguments):
    refuses(USAGE, arguments=arguments)


def test_a_malformed_source(volume, refuses):
    first = volume.bricks[0].address
    for source in ("", f"{first},,{first}2", ",".join(f"{first}{k}" for k in range(17))):
        refuses(USAGE, arguments=[source, volume.path])


def test_a_mount_point_that_is_missing_or_a_file(volume, refuses):
    volume.path.rmdir()
    refuses(FAILED, volume.path, "mkdir")
    volume.path.touch()
    refuses(FAILED, volume.path, "directory")


def test_a_brick_that_is_missing_or_a_file(volume, refuses):
    path = volume.bricks[2].path
    path.rmdir()
    refuses(FAILED, path)
    path.touch()
    refuses(FAILED, path, "directory")


@pytest.mark.parametrize("name", ["precious", ".hidden"])
def test_a_brick_that_holds_other_files(volume, refuses, name):
    (volume.bricks[2].path / name).write_bytes(b"data")
    refuses(FAILED, volume.bricks[2].path, "empty")


@pytest.mark.needs_root
def test_a_brick_on_a_read_only_filesystem(volume, refuses):
    path = volume.bricks[2].path
    run("mount", "--no-mtab", "-t", "tmpfs", "-o", "ro", "brick", path)
    refuses(FAILED, path, "writ")


def test_a_brick_that_the_user_may_not_write(volume, ordinary_user, refuses):
    volume.programs = ordinary_user
    for path in (volume.path, volume.bricks[0].path, volume.bricks[1].path):
        os.chown(path, NOBODY, NOBODY)
    refuses(FAILED, volume.bricks[2].path, "writ")


def test_a_mount_point_that_the_user_may_not_write(volume, ordinary_user, refuses):
    volume.programs = ordinary_user
    for brick in volume.bricks:
        os.chown(brick.path, NOBODY, NOBODY)
    refuses(FAILED, volume.path)


def test_another_volumes_brick_among_empty_ones(volume, new_volume, refuses):
    other = new_volume().mount()
    other.unmount()
    volume.bricks[1] = other.bricks[1]
    refuses(FAILED, other.bricks[1].path, "volume")


def test_bricks_with_no_majority_of_one_volume(volume, new_volume, refuses):
    others = [new_volume().mount() for _ in range(2)]
    for other in others:
        other.unmount()
    volume.bricks[:2] = [others[0].bricks[0], others[1].bricks[1]]
    refuses(FAILED, "volume")


@pytest.mark.parametrize("existing", [False, True], ids=["new", "existing"])
def test_a_brick_listed_twice(volume, refuses, existing):
    if existing:
        volume.mount().unmount()
    volume.bricks[2] = volume.bricks[0]
    refuses(FAILED, volume.bricks[0].path, "twice")


def test_a_new_brick_under_two_names(volume, scratch, refuses):
    (scratch / "alias").symlink_to(volume.bricks[0].path)
    volume.bricks[2] = DirectoryBrick(scratch / "alias")
    refuses(FAILED, scratch / "alias", volume.bricks[0].path)


def test_one_brick_under_two_names_is_no_majority(volume, scratch, refuses):
    volume.mount().unmount()
    (scratch / "alias").symlink_to(volume.bricks[0].path)
    volume.bricks[1:] = [DirectoryBrick(scratch / "alias"), DirectoryBrick(scratch / "missing")]
    refuses(FAILED)


def test_a_bricks_socket_under_the_mount_point(volume, refuses):
    """The daemon would hang when it next dialled that brick."""
    refuses(FAILED, "inside", arguments=[f"unix:{volume.path}/socket", volume.path])


@pytest.mark.parametrize("outer", ["mount point", "brick"])
def test_a_brick_inside_the_mount_point_or_another_brick(volume, refuses, outer):
    path = (volume.path if outer == "mount point" else volume.bricks[0].path) / "inner"
    path.mkdir()
    volume.bricks[2] = DirectoryBrick(path)
    refuses(FAILED, path.parent)
