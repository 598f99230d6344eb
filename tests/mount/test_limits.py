"""Each limit in the manuals can be reached, and past it comes a prompt refusal.

Other files have the number of bricks, a brick's path, names, file size, and frames.
"""

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness.caps import capped
from harness.mock import preamble, read_to_end
from harness.remote import wait_for_all_links
from harness.sharing import LONG_LEASE
from harness.support import KIB, MIB, assert_refused, fails_with, opened, run, start, wait_until
from harness.volume import DirectoryBrick

USAGE, FAILED = 2, 1
LINKS = 64999
CALLERS = 256
INTRODUCE = 31


@pytest.fixture
def root(new_volume):
    """Of a mount whose daemon is capped."""
    volume = new_volume("", bricks=1).mount()
    with capped(volume.daemon):
        yield volume.path


@pytest.fixture
def file(root):
    (root / "file").touch()
    return root / "file"


@pytest.fixture
def brick_in_memory(scratch, privileged):
    path = scratch / "memory"
    path.mkdir()
    run("mount", "--no-mtab", "-t", "tmpfs", "-o", "nr_inodes=0", "memory", path)
    return DirectoryBrick(path)


def test_the_links_of_a_file(new_volume, brick_in_memory):
    volume = new_volume("", [brick_in_memory]).mount()
    file = volume.path / "file"
    file.touch()
    with capped(volume.daemon), opened(volume.path, os.O_RDONLY) as fd:
        for number in range(LINKS - 1):
            os.link("file", str(number), src_dir_fd=fd, dst_dir_fd=fd)
        with fails_with(errno.EMLINK):
            os.link(file, volume.path / "further")
        volume.sync()
    assert file.stat().st_nlink == LINKS and volume.status()["healthy"]


@pytest.mark.soak
def test_the_subdirectories_of_a_directory(new_volume, brick_in_memory):
    volume = new_volume("", [brick_in_memory]).mount()
    full, outside = volume.path / "full", volume.path / "outside"
    full.mkdir()
    outside.mkdir()
    with capped(volume.daemon), opened(full, os.O_RDONLY) as fd:
        for number in range(LINKS - 2):
            os.mkdir(str(number), dir_fd=fd)
        for call in (os.mkdir, outside.rename):
            with fails_with(errno.EMLINK):
                call(full / "further")
        (full / "file").touch()
        volume.sync()
    assert full.stat().st_nlink == LINKS and volume.status()["healthy"]


def test_the_target_of_a_symbolic_link(root):
    (root / "longest").symlink_to("t" * 4095)
    assert os.readlink(root / "longest") == "t" * 4095
    with fails_with(errno.ENAMETOOLONG):
        (root / "longer").symlink_to("t" * 4096)


def test_a_tree_may_be_deeper_than_any_path(new_volume):
    @contextlib.contextmanager
    def bottom(top, makes=False):
        with contextlib.ExitStack() as stack:
            fd = stack.enter_context(opened(top, os.O_RDONLY))
            for name in ["d" * 255] * 40:
                if makes:
                    os.mkdir(name, dir_fd=fd)
                fd = stack.enter_context(opened(name, os.O_RDONLY, dir_fd=fd))
            yield fd

    volume = new_volume("", bricks=1).mount()
    with capped(volume.daemon), bottom(volume.path, makes=True) as fd:
        os.mknod("file", dir_fd=fd)
        volume.sync()
    volume.remount()
    for top in (volume.path, volume.bricks[0].path):
        with bottom(top) as fd:
            assert os.listdir(fd) == ["file"]


@pytest.mark.needs_root
@pytest.mark.needs_tools("strace")
def test_a_brick_does_not_walk_from_the_root_for_each_level_of_a_deep_tree(new_volume, local):
    depth = 400
    volume = new_volume("", bricks=1).mount()
    levels = [volume.path / ("d/" * level) for level in range(1, depth + 1)]
    for level in levels:
        level.mkdir()
    volume.sync()
    tracer = start("strace", "-f", "-p", volume.daemon.pid, "-o", local / "opens", "-e", "openat")
    assert "attached" in tracer.stderr.readline()
    for level in reversed(levels):
        level.rmdir()
    volume.sync()
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()
    assert depth / 2 < (local / "opens").read_text().count('"d"') < 10 * depth
    assert not volume.verify()


def test_the_name_and_the_value_of_an_xattr(file):
    with fails_with(errno.ERANGE):
        os.setxattr(file, "user.".ljust(256, "n"), b"")
    with fails_with(errno.E2BIG):
        os.setxattr(file, "user.large", bytes(64 * KIB + 1))


@pytest.mark.parametrize("count, value", [(256, b""), (16, bytes(64 * KIB))],
                         ids=["names", "values"])
def test_all_xattrs_of_a_file(file, count, value):
    names = [f"user.{number}".ljust(255, "n") for number in range(count)]
    for name in names:
        os.setxattr(file, name, value)
    with fails_with(errno.ENOSPC):
        os.setxattr(file, "user.further", b"x")
    assert sorted(os.listxattr(file)) == sorted(names)
    os.removexattr(file, names[0])
    os.setxattr(file, "user.further", b"x")


def test_the_locks_of_a_file(file):
    with opened(file, os.O_RDWR) as fd:
        for number in range(4096):
            fcntl.lockf(fd, fcntl.LOCK_EX, 1, 2 * number)
        with fails_with(errno.ENOLCK):
            fcntl.lockf(fd, fcntl.LOCK_EX, 1, MIB)
        fcntl.lockf(fd, fcntl.LOCK_UN, 1, 0)
        fcntl.lockf(fd, fcntl.LOCK_EX, 1, MIB)


def test_the_length_of_the_source(new_volume, scratch):
    def bricks(name, source_bytes):
        paths = [str(scratch / ("d" * 200) / f"{name}{k}").ljust(408, "n") for k in range(10)]
        paths[0] += "n" * (source_bytes - len(",".join(paths)))
        for path in paths:
            os.makedirs(path)
        return [DirectoryBrick(Path(path)) for path in paths]

    too_long = new_volume(bricks=bricks("a", 4096))
    assert_refused(too_long.mount_in_background(check=False), USAGE, "SOURCE", 4095)
    assert not any(os.listdir(brick.path) for brick in too_long.bricks)
    longest = new_volume(bricks=bricks("b", 4095))
    longest.mount_in_background()
    longest.control("unmount")
    assert longest.daemon.wait() == 0


def test_the_mounts_of_a_volume(new_remote_volume, new_brick):
    brick = new_brick().start()
    *mounts, further = [new_remote_volume(f"confirms=1,{LONG_LEASE}", [brick]) for _ in range(17)]
    with capped(brick.daemon):
        for mount in mounts:
            mount.mount()
        assert_refused(further.mount_in_background(check=False), FAILED, "16 mounts", "unmount")
        (mounts[0].path / "file").write_bytes(b"data")
        mounts[0].unmount()
        assert (further.mount().path / "file").read_bytes() == b"data"


def test_the_clients_of_the_control_socket(new_volume, privileged):
    volume = new_volume("", bricks=1).mount()
    device = volume.path.stat().st_dev

    def first_answer_to_waiting(stack):
        client = stack.enter_context(socket.socket(socket.AF_UNIX))
        client.connect(f"/run/mwfs/{os.major(device)}-{os.minor(device)}.sock")
        client.sendall(b'{"command": "wait"}\n')
        return json.loads(client.recv(KIB))

    with capped(volume.daemon), contextlib.ExitStack() as stack:
        answers = [first_answer_to_waiting(stack) for _ in range(200)]
        assert answers[:48] == [{"result": {}}] * 48
        assert all("too many" in answer["error"] for answer in answers[48:])
        assert_refused(volume.control("sync", check=False), FAILED, "too many")
        assert volume.status()["healthy"]


def count_sockets(daemon):
    count = 0
    for path in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(path).startswith("socket:")
    return count


def test_callers_with_no_key_crowd_out_only_each_other(new_remote_volume):
    volume = wait_for_all_links(new_remote_volume("confirms=3").mount())
    brick = volume.bricks[0]
    sockets_before = count_sockets(brick.daemon)
    with capped(brick.daemon), contextlib.ExitStack() as stack:
        for _ in range(2 * CALLERS):
            caller = stack.enter_context(brick.connect())
            caller.sendall(preamble(tls=True))
            assert caller.recv(1)
        assert count_sockets(brick.daemon) <= sockets_before + CALLERS
        second = new_remote_volume("confirms=3", volume.bricks).mount()
        (second.path / "file").write_bytes(b"data")
        assert (volume.path / "file").read_bytes() == b"data"
    assert any("too many callers" in line for line in brick.log_lines())


def frame_head(kind, fields, payload_bytes=0):
    """docs/protocol.md has the layout."""
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype = ctypes.c_uint64
    checked = struct.pack("<IIBB", len(fields), payload_bytes, kind, 2 * bool(payload_bytes))
    checked += fields
    return struct.pack("<Q", checksum(checked, ctypes.c_size_t(len(checked)))) + checked


def test_a_caller_that_has_not_joined_may_send_no_large_frame(new_brick):
    versions = frame_head(1, b"\1\1")
    introduction = frame_head(0, bytes([INTRODUCE]) + bytes(33), payload_bytes=64 * KIB + 1)
    brick = new_brick(flags=["--insecure"]).start()
    with capped(brick.daemon), brick.connect() as caller:
        caller.sendall(preamble() + versions + introduction)
        caller.shutdown(socket.SHUT_WR)
        read_to_end(caller)
    wait_until(lambda: "closed the link" in brick.log_lines()[-1], "the brick's log")
    assert "oversized" in brick.log_lines()[-1]
