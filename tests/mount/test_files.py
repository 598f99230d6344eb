"""Reading, writing and truncating, with each flag of open."""

import errno
import mmap
import os

import pytest

from harness.child import Child
from harness.oracle import like_local
from harness.support import (KIB, MIB, PAGE, drop_cache, fails_with, noise, opened, read_uncached,
                             run, wait_until)


@like_local
def test_files_of_many_sizes_read_back(root):
    for size in (0, 1, PAGE - 1, PAGE, PAGE + 1, 128 * KIB - 1, 128 * KIB + 1, MIB, 5 * MIB + 7):
        (root / str(size)).write_bytes(noise(size, seed=size))
        assert read_uncached(root / str(size)) == noise(size, seed=size)


@like_local
def test_overlapping_writes_are_read_at_once_in_their_order(root):
    model = bytearray(300 * KIB)
    with opened(root / "file", os.O_RDWR | os.O_CREAT) as fd:
        os.write(fd, model)
        for step in range(60):
            offset, data = step * 4999 % (200 * KIB), noise(1 + step * 1531, seed=step)
            os.pwrite(fd, data, offset)
            model[offset:offset + len(data)] = data
            drop_cache(fd)
            assert os.pread(fd, MIB, 0) == model


def test_pending_writes_are_read_over_what_the_bricks_hold(volume):
    old = noise(MIB)
    (volume.path / "file").write_bytes(old)
    volume.remount()
    with opened(volume.path / "file", os.O_WRONLY) as fd:
        os.pwrite(fd, b"new", 5000)
        os.ftruncate(fd, 9000)
        os.pwrite(fd, b"end", 20000)
    expected = old[:5000] + b"new" + old[5003:9000] + bytes(11000) + b"end"
    assert read_uncached(volume.path / "file") == expected
    volume.verify()


@like_local
def test_truncated_bytes_do_not_come_back(root):
    file = root / "file"
    file.write_bytes(b"x" * 10000)
    os.truncate(file, 100)
    os.truncate(file, 10000)
    assert read_uncached(file) == b"x" * 100 + bytes(9900)
    with opened(file, os.O_WRONLY | os.O_TRUNC) as fd:
        assert os.fstat(fd).st_size == 0
        os.pwrite(fd, b"y", 50)
    assert read_uncached(file) == bytes(50) + b"y"


@like_local
def test_exclusive_creation_has_one_winner(root):
    def claim():
        won = 0
        for name in range(100):
            try:
                os.close(os.open(root / str(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL))
                won += 1
            except FileExistsError:
                pass
        return won

    assert sum(child.result() for child in [Child(claim) for _ in range(3)]) == 100


@like_local
def test_an_unlinked_file_lives_while_it_is_open(root):
    with opened(root / "file", os.O_RDWR | os.O_CREAT) as fd:
        os.write(fd, noise(MIB))
        os.unlink(root / "file")
        assert os.listdir(root) == []
        assert os.fstat(fd).st_nlink == 0
        os.write(fd, b"more")
        os.fchmod(fd, 0o600)
        run("sync", root)
        (root / "file").write_bytes(b"another")
        drop_cache(fd)
        assert os.pread(fd, 2 * MIB, 0) == noise(MIB) + b"more"


@like_local
def test_a_file_replaced_by_rename_lives_while_it_is_open(root):
    (root / "file").write_bytes(b"old")
    (root / "next").write_bytes(b"new")
    with opened(root / "file", os.O_RDONLY) as fd:
        os.rename(root / "next", root / "file")
        run("sync", root)
        drop_cache(fd)
        assert (os.read(fd, 10), os.fstat(fd).st_nlink) == (b"old", 0)
    assert (root / "file").read_bytes() == b"new"


@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR], ids=["O_WRONLY", "O_RDWR"])
def test_appends_of_several_processes_stay_whole_and_in_order(volume, access):
    def line(writer, number):
        return b"%d %d %s\n" % (writer, number, b"x" * (number * 37 % 6000))

    def append(writer):
        with opened(volume.path / "log", access | os.O_CREAT | os.O_APPEND) as fd:
            for number in range(300):
                os.write(fd, line(writer, number))

    for child in [Child(append, writer) for writer in range(4)]:
        child.result()
    lines = read_uncached(volume.path / "log").splitlines(keepends=True)
    assert len(lines) == 4 * 300
    for writer in range(4):
        own = [text for text in lines if text.startswith(b"%d " % writer)]
        assert own == [line(writer, number) for number in range(300)]
    volume.verify()


@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR], ids=["O_WRONLY", "O_RDWR"])
@pytest.mark.parametrize("flag", [os.O_SYNC, os.O_DSYNC], ids=["O_SYNC", "O_DSYNC"])
def test_a_synchronous_write_is_committed_when_it_returns(new_volume, access, flag):
    volume = new_volume("confirms=2,commit-interval=60s").mount()
    with opened(volume.path / "file", access | flag | os.O_CREAT) as fd:
        for _ in range(5):
            os.write(fd, b"x" * 100)
            stream = volume.status()["stream"]
            assert stream["committed"] == stream["sent"] > 0
    volume.verify()


@like_local
def test_direct_io_agrees_with_the_cache(root):
    file = root / "file"
    file.write_bytes(noise(2 * MIB))
    assert file.read_bytes() == noise(2 * MIB)
    with mmap.mmap(-1, MIB) as aligned, opened(file, os.O_RDWR | os.O_DIRECT) as fd:
        assert os.preadv(fd, [aligned], PAGE) == MIB
        assert aligned[:] == noise(2 * MIB)[PAGE:PAGE + MIB]
        aligned[:] = noise(MIB, seed=1)
        assert os.pwrite(fd, aligned, MIB + PAGE) == MIB
        assert os.preadv(fd, [aligned], 2 * MIB) == PAGE
    assert file.read_bytes() == noise(2 * MIB)[:MIB + PAGE] + noise(MIB, seed=1)


@like_local
def test_copy_file_range_and_sendfile(root):
    (root / "source").write_bytes(noise(300 * KIB))
    with opened(root / "source", os.O_RDONLY) as source:
        with opened(root / "copy", os.O_WRONLY | os.O_CREAT) as copy:
            assert os.copy_file_range(source, copy, 50000, 10) == 50000
            assert os.sendfile(copy, source, 50010, 50000) == 50000
    assert read_uncached(root / "copy") == noise(300 * KIB)[10:100010]


@like_local
def test_a_program_runs_from_the_volume(root):
    run("cp", "/bin/echo", root / "echo")
    assert run(root / "echo", "hello").stdout == "hello\n"


@like_local
def test_a_file_created_read_only_can_be_written_through_its_descriptor(root):
    with opened(root / "file", os.O_WRONLY | os.O_CREAT, 0o444) as fd:
        os.write(fd, b"0123456789")
        os.ftruncate(fd, 4)
        os.fsync(fd)
    assert (root / "file").read_bytes() == b"0123"


def test_sizes_are_exact_after_each_append(volume):
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
        for count in range(1, 10001):
            os.write(fd, b"0123456789a")
            assert os.fstat(fd).st_size == os.lseek(fd, 0, os.SEEK_END) == 11 * count
    volume.verify()


def test_a_listed_size_never_goes_down_during_a_copy(volume, local):
    def listed_size():
        return sum(entry.stat().st_size for entry in os.scandir(volume.path))

    def watch():
        sizes = [0]
        while sizes[-1] < 24 * MIB:
            if (size := listed_size()) != sizes[-1]:
                sizes.append(size)
            (local / "watching").touch()
        return sizes

    (local / "source").write_bytes(noise(MIB) * 24)
    watcher = Child(watch)
    wait_until((local / "watching").exists, "the watcher")
    run("dd", f"if={local}/source", f"of={volume.path}/copy", "bs=10000")
    sizes = watcher.result()
    assert sizes == sorted(sizes) and sizes[-1] == 24 * MIB
    volume.verify()


def test_a_read_only_mount_refuses_changes(volume):
    (volume.path / "file").write_bytes(b"kept")
    volume.options += ",ro"
    volume.remount()
    assert (volume.path / "file").read_bytes() == b"kept"
    for change in (lambda: (volume.path / "file").write_bytes(b""), (volume.path / "new").mkdir):
        with fails_with(errno.EROFS):
            change()
