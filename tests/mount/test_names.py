"""Directories, links, special files and rename."""

import errno
import os
import random
import socket
import stat

import pytest

from harness import linux
from harness.linux import RENAME_EXCHANGE, RENAME_NOREPLACE, RENAME_WHITEOUT
from harness.oracle import like_local
from harness.support import fails_with, opened, run


def link_counts(root, *names):
    return [os.lstat(root / name).st_nlink for name in names]


@like_local
def test_directories_count_their_subdirectories(root):
    (root / "a/b/c").mkdir(parents=True)
    (root / "a/d").mkdir()
    (root / "a/file").touch()
    assert link_counts(root, ".", "a", "a/b", "a/d") == [3, 4, 3, 2]
    os.rename(root / "a/b/c", root / "a/d/c")
    assert link_counts(root, "a/b", "a/d") == [2, 3]
    os.rename(root / "a/d", root / "a/b")
    assert link_counts(root, "a", "a/b") == [3, 3]
    os.rmdir(root / "a/b/c")
    assert link_counts(root, "a/b") == [2]


@like_local
def test_a_directory_with_entries_is_not_removed_or_replaced(root):
    (root / "full").mkdir()
    (root / "full/file").touch()
    (root / "empty").mkdir()
    with fails_with(errno.ENOTEMPTY):
        os.rmdir(root / "full")
    with fails_with(errno.ENOTEMPTY, errno.EEXIST):
        os.rename(root / "empty", root / "full")


def test_a_directory_that_only_the_bricks_know_is_not_removed(volume):
    (volume.path / "full").mkdir()
    (volume.path / "full/file").touch()
    volume.remount()
    with fails_with(errno.ENOTEMPTY):
        os.rmdir(volume.path / "full")
    with fails_with(errno.EEXIST):
        os.mkdir(volume.path / "full/file")
    os.unlink(volume.path / "full/file")
    os.rmdir(volume.path / "full")
    assert volume.verify() == {}


@like_local
def test_a_removed_directory_takes_no_names(root):
    (root / "directory").mkdir()
    with opened(root / "directory", os.O_RDONLY) as fd:
        os.rmdir(root / "directory")
        assert (os.fstat(fd).st_nlink, os.listdir(fd)) == (0, [])
        with fails_with(errno.ENOENT):
            os.mkdir("new", dir_fd=fd)


@like_local
def test_hard_links_share_one_file(root):
    (root / "directory").mkdir()
    (root / "first").write_bytes(b"one")
    os.link(root / "first", root / "second")
    os.link(root / "first", root / "directory/third")
    (root / "second").write_bytes(b"two")
    assert link_counts(root, "first", "directory/third") == [3, 3]
    os.rename(root / "first", root / "second")  # two names of one file: nothing happens
    os.unlink(root / "first")
    assert (root / "directory/third").read_bytes() == b"two"
    assert link_counts(root, "second") == [2]


@like_local
def test_symbolic_links_keep_any_target(root):
    targets = {"dangling": "no/such/file", "absolute": "/no/such", "loop": "loop", "up": "../..",
               "long": "x" * 4095, "odd": os.fsdecode(b"\xff\n ")}
    for name, target in targets.items():
        os.symlink(target, root / name)
        assert os.readlink(root / name) == target
        assert os.lstat(root / name).st_size == len(os.fsencode(target))
    os.link(root / "dangling", root / "linked", follow_symlinks=False)


@like_local
def test_fifos_and_sockets_work(root):
    os.mkfifo(root / "fifo", 0o640)
    os.link(root / "fifo", root / "same-fifo")
    with opened(root / "fifo", os.O_RDWR) as fd:
        os.write(fd, b"through")
        assert os.read(fd, 10) == b"through"
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(str(root / "socket"))
        server.listen()
        client.connect(str(root / "socket"))
    os.mknod(root / "regular", stat.S_IFREG | 0o600)


@pytest.mark.needs_root
@like_local
def test_device_nodes_keep_their_numbers(root):
    # Major 240 is set aside for local use: these nodes lead nowhere.
    os.mknod(root / "character", stat.S_IFCHR | 0o600, os.makedev(240, 3))
    os.mknod(root / "block", stat.S_IFBLK | 0o600, os.makedev(240, 70000))
    assert os.stat(root / "block").st_rdev == os.makedev(240, 70000)
    (root / "file").write_bytes(b"data")
    linux.rename(root / "file", root / "block", RENAME_EXCHANGE)
    (root / "replaced").write_bytes(b"data")
    os.rename(root / "character", root / "replaced")


@like_local
def test_rename_without_replacing(root):
    (root / "a").write_bytes(b"a")
    (root / "b").write_bytes(b"b")
    with fails_with(errno.EEXIST):
        linux.rename(root / "a", root / "b", RENAME_NOREPLACE)
    linux.rename(root / "a", root / "c", RENAME_NOREPLACE)
    assert sorted(os.listdir(root)) == ["b", "c"]


@like_local
def test_rename_exchanges_a_file_and_a_directory(root):
    (root / "left/directory/inner").mkdir(parents=True)
    (root / "right").mkdir()
    (root / "right/file").write_bytes(b"data")
    linux.rename(root / "left/directory", root / "right/file", RENAME_EXCHANGE)
    assert (root / "left/directory").read_bytes() == b"data"
    assert link_counts(root, "left", "right") == [2, 3]
    inodes = {name: inode for name, inode, _, _ in linux.read_directory(root / "right/file")}
    assert inodes[".."] == os.stat(root / "right").st_ino
    with fails_with(errno.ENOENT):
        linux.rename(root / "left", root / "missing", RENAME_EXCHANGE)


@pytest.mark.needs_root
def test_rename_refuses_to_leave_a_whiteout(volume):
    (volume.path / "a").touch()
    with fails_with(errno.EINVAL):
        linux.rename(volume.path / "a", volume.path / "b", RENAME_WHITEOUT)
    assert list(volume.verify()) == ["a"]


@like_local
def test_names_may_hold_any_bytes(root):
    for name in (b"with space", b"new\nline", b"\xff\xfe", b"\x1b[31m", b"-", b"...", b"a", b"A",
                 b"'\"%s\\", b"n" * 255):
        (root / os.fsdecode(name)).write_bytes(name)


@like_local
def test_a_name_of_256_bytes_is_too_long(root):
    file, long = root / "file", root / ("n" * 256)
    file.touch()
    for call in (long.stat, long.touch, long.mkdir, long.unlink, lambda: long.symlink_to("x"),
                 lambda: os.link(file, long), lambda: os.rename(file, long)):
        with fails_with(errno.ENAMETOOLONG):
            call()


@like_local
def test_a_path_near_path_max(root):
    path = "/".join(["d" * 200] * 20)
    with opened(root, os.O_RDONLY) as fd:
        for depth in range(1, 21):
            os.mkdir(path[:201 * depth - 1], dir_fd=fd)
        file = f"{path}/{'f' * 74}"
        assert len(file) == 4094
        with opened(file, os.O_WRONLY | os.O_CREAT, dir_fd=fd) as deep:
            os.write(deep, b"deep")
        os.rename(file, file + "g", src_dir_fd=fd, dst_dir_fd=fd)
        os.link(file + "g", "shallow", src_dir_fd=fd, dst_dir_fd=fd)
    assert (root / "shallow").read_bytes() == b"deep"


def test_the_bricks_own_name_is_refused_in_the_root_alone(volume):
    reserved, file = volume.path / ".mwfs", volume.path / "file"
    file.touch()
    for call in (reserved.touch, reserved.mkdir, lambda: reserved.symlink_to("x"),
                 lambda: os.mkfifo(reserved), lambda: os.link(file, reserved),
                 lambda: os.rename(file, reserved)):
        with fails_with(errno.EPERM):
            call()
    assert not os.path.lexists(reserved)
    (volume.path / "directory/.mwfs").mkdir(parents=True)
    assert list(volume.verify()) == ["directory", "directory/.mwfs", "file"]


def test_a_symbolic_link_does_not_lead_a_brick_out_of_its_tree(volume, local):
    (volume.path / "place").mkdir()
    (volume.path / "place/file").write_bytes(b"data")
    os.rename(volume.path / "place", volume.path / "moved")
    os.symlink(local, volume.path / "place")
    (volume.path / "moved/later").write_bytes(b"data")
    os.utime(volume.path / "place", (1, 1), follow_symlinks=False)
    volume.verify()
    assert os.listdir(local) == [] and os.stat(local).st_mtime != 1


@pytest.mark.parametrize("seed", range(2))
@like_local
def test_random_changes_of_names(root, seed):
    chance = random.Random(seed)

    def any_path():
        return root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    calls = [
        lambda a, b: os.mkdir(a), lambda a, b: os.mkdir(a), lambda a, b: os.rmdir(a),
        lambda a, b: a.write_bytes(chance.randbytes(9)), lambda a, b: os.unlink(a),
        lambda a, b: os.symlink("nowhere/at/all", a), os.rename,
        lambda a, b: os.link(a, b, follow_symlinks=False),
        lambda a, b: linux.rename(a, b, RENAME_EXCHANGE),
        lambda a, b: linux.rename(a, b, RENAME_NOREPLACE)]
    outcomes = []
    for step in range(4000):
        try:
            chance.choice(calls)(any_path(), any_path())
            outcomes.append(0)
        except OSError as error:
            outcomes.append(errno.ENOTEMPTY if error.errno == errno.EEXIST else error.errno)
        if step % 1000 == 0:
            run("sync", root)
    return outcomes
