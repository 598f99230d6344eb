"""A call that waits for stalled bricks gives way to a signal that asks its caller to stop."""

import ctypes
import errno
import mmap
import os
import resource
import signal

import pytest

from harness import linux
from harness.child import Child
from harness.disk import frozen
from harness.support import MIB, PAGE, assert_stays, fails_with, noise, opened, wait_until
from harness.volume import DirectoryBrick

PTRACE_TRACEME = 0
PROMPTLY = 10  # seconds; left alone, each call here would wait for a minute


@pytest.fixture
def volume(new_volume, bricks_on_disks):
    """Every change waits while the bricks are frozen."""
    volume = new_volume("confirms=2,window=0,close-wait=off", bricks_on_disks()).mount()
    (volume.path / "file").write_bytes(noise(MIB))
    volume.sync()
    return volume


def write(volume, flags):
    linux.call("write", os.open(volume.path / "file", flags), b"new", 3)


def read(volume, flags):
    page = (ctypes.c_char * PAGE).from_buffer(mmap.mmap(-1, PAGE))
    linux.call("read", os.open(volume.path / "file", flags), page, PAGE)


def fsync(volume, name="file"):
    linux.call("fsync", os.open(volume.path / name, os.O_RDONLY))


def assert_killable(volume, function, *arguments, waiting=1):
    child = Child(function, *arguments)
    volume.wait_for_waiting_calls(waiting)
    child.signal(signal.SIGKILL)
    assert child.wait(PROMPTLY) == -signal.SIGKILL


def assert_interruptible(volume, function, *arguments, waiting=1):
    child = Child(function, *arguments)
    volume.wait_for_waiting_calls(waiting)
    child.signal(signal.SIGINT)
    with fails_with(errno.EINTR):
        child.result(PROMPTLY)


each_signal = pytest.mark.parametrize(
    "assert_gives_way", [assert_killable, assert_interruptible], ids=["fatal", "handled"])


@each_signal
@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_RDWR], ids=["O_WRONLY", "O_RDWR"])
def test_a_waiting_write(volume, assert_gives_way, flags):
    with frozen(volume.bricks):
        assert_gives_way(volume, write, volume, flags)
    volume.remount()
    assert (volume.path / "file").read_bytes() in (noise(MIB), b"new" + noise(MIB)[3:])
    volume.verify()


def test_a_waiting_fsync(volume):
    with frozen(volume.bricks):
        change = Child(os.mkdir, volume.path / "directory")
        volume.wait_for_waiting_calls()
        assert_killable(volume, fsync, volume, waiting=2)
    change.result()
    volume.verify()


# A buffered read waits for read-ahead inside the kernel, where only a fatal signal reaches it.
@pytest.mark.parametrize("flags, assert_gives_way", [
    pytest.param(os.O_RDONLY, assert_killable, id="buffered-fatal"),
    pytest.param(os.O_DIRECT, assert_killable, id="O_DIRECT-fatal"),
    pytest.param(os.O_DIRECT, assert_interruptible, id="O_DIRECT-handled")])
def test_a_waiting_read(new_volume, assert_gives_way, flags):
    # A frozen disk still reads. A mount whose daemon is stopped does not, so the brick is in one.
    disk = new_volume("", bricks=1).mount()
    (disk.path / "brick").mkdir()
    volume = new_volume("", [DirectoryBrick(disk.path / "brick")]).mount()
    (volume.path / "file").write_bytes(noise(MIB))
    volume.remount()
    os.stat(volume.path / "file")
    with disk.daemon.stopped():
        assert_gives_way(volume, read, volume, flags)
    assert (volume.path / "file").read_bytes() == noise(MIB)


def test_a_killed_mkdir_leaves_the_mount_and_the_bricks_agreeing(volume):
    with frozen(volume.bricks):
        assert_killable(volume, os.mkdir, volume.path / "directory")
    listed = "directory" in os.listdir(volume.path)
    assert (volume.path / "directory").exists() == listed
    volume.verify()


def test_a_handled_signal_does_not_fail_a_change_that_cannot_be_made_twice(volume):
    def append():
        write(volume, os.O_WRONLY | os.O_APPEND)

    with frozen(volume.bricks):
        children = [Child(append), Child(linux.call, "mkdir", bytes(volume.path / "new"), 0o755)]
        volume.wait_for_waiting_calls(2)
        for child in children:
            child.signal(signal.SIGINT)
        assert_stays(lambda: all(child.running() for child in children), "both go on waiting", 1.5)
    for child in children:
        child.result()
    assert volume.verify()["file"]["size"] == MIB + 3


@pytest.mark.parametrize("name", ["other", "."])
def test_a_timer_fails_no_call_and_no_handled_signal_fails_an_fsync(volume, name):
    """PostgreSQL takes any failure of an fsync for lost data, and restarts."""
    (volume.path / "other").touch()
    with frozen(volume.bricks):
        writer = Child(write, volume, os.O_WRONLY)
        volume.wait_for_waiting_calls()
        syncer = Child(fsync, volume, name)
        volume.wait_for_waiting_calls(2)
        writer.signal(signal.SIGALRM)
        syncer.signal(signal.SIGINT)
        assert_stays(lambda: writer.running() and syncer.running(), "both go on waiting", 1.5)
    writer.result()
    syncer.result()


@pytest.mark.parametrize("signals", [[signal.SIGSYS], [signal.SIGALRM, signal.SIGTERM]],
                         ids=["dumps-core", "after-another"])
def test_any_fatal_signal_ends_a_wait(volume, signals):
    def write_and_dump_no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        write(volume, os.O_WRONLY | os.O_APPEND)

    with frozen(volume.bricks):
        child = Child(write_and_dump_no_core)
        volume.wait_for_waiting_calls()
        for number in signals:
            child.signal(number)
        assert child.wait(PROMPTLY) == -signals[-1]


def test_a_signal_that_a_debugger_may_swallow_ends_no_append(volume):
    def append_under_a_debugger():
        linux.call("ptrace", PTRACE_TRACEME, 0, 0, 0)
        write(volume, os.O_WRONLY | os.O_APPEND)

    with frozen(volume.bricks):
        child = Child(append_under_a_debugger)
        volume.wait_for_waiting_calls()
        child.signal(signal.SIGTERM)
        assert_stays(lambda: volume.status()["waiting_calls"] == 1, "the append waits", 0.3)
        child.signal(signal.SIGKILL)
        assert child.wait(PROMPTLY) == -signal.SIGKILL


def test_a_handled_signal_fails_no_close(new_volume, bricks_on_disks):
    volume = new_volume("confirms=2,close-wait=on", bricks_on_disks()).mount()

    def write_and_close():
        fd = os.open(volume.path / "file", os.O_WRONLY | os.O_CREAT)
        os.write(fd, b"data")
        linux.call("close", fd)

    with frozen(volume.bricks):
        child = Child(write_and_close)
        volume.wait_for_waiting_calls()
        child.signal(signal.SIGINT)
        assert_stays(child.running, "the close goes on waiting", 1.5)
    child.result()


def test_appends_beside_a_reader_and_a_fast_timer_as_before_linux_6_6(new_volume, monkeypatch):
    """Their replies wait for a sweep of the reader's pages, and signals come meanwhile."""
    monkeypatch.setenv("MWFS_NO_DIRECT_MMAP", "1")
    path = new_volume("window=0").mount().path / "log"

    def append_and_read():
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.0002)
        with opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd, open(path, "rb") as reader:
            for number in range(300):
                os.write(fd, b"%8d" % number)
                assert os.pread(reader.fileno(), PAGE, 8 * number) == b"%8d" % number
        signal.setitimer(signal.ITIMER_REAL, 0)

    Child(append_and_read).result()


def test_a_call_fails_after_the_timeout_and_its_data_is_kept(new_volume, bricks_on_disks):
    volume = new_volume("confirms=2,timeout=2s", bricks_on_disks()).mount()
    with frozen(volume.bricks):
        (volume.path / "file").write_bytes(b"queued")
        with fails_with(errno.EIO):
            Child(fsync, volume).result(PROMPTLY)
    wait_until(lambda: volume.status()["buffered_bytes"] == 0, "the bricks to catch up")
    assert volume.verify()["file"]["size"] == len(b"queued")


def test_an_append_follows_one_whose_caller_was_killed(volume):
    with open(volume.path / "file", "ab", buffering=0) as log:
        with frozen(volume.bricks):
            assert_killable(volume, write, volume, os.O_WRONLY | os.O_APPEND)
        log.write(b"later")
    volume.remount()
    assert (volume.path / "file").read_bytes()[MIB:] == b"newlater"


@pytest.mark.parametrize("option", ["dirsync", "sync"])
def test_a_mkdir_waits_for_the_disks_with(new_volume, bricks_on_disks, option):
    volume = new_volume(f"confirms=2,{option}", bricks_on_disks()).mount()
    volume.sync()
    with frozen(volume.bricks):
        change = Child(os.mkdir, volume.path / "directory")
        volume.wait_for_waiting_calls()
    change.result()
    stream = volume.status()["stream"]
    assert stream["committed"] == stream["sent"]
