"""What one mount's kernel has cached goes before another mount changes it."""

import contextlib
import errno
import mmap
import os
import stat

import pytest

from harness import machine
from harness.child import Child
from harness.support import MIB, PAGE, fails_with, mode_of, noise, opened, run, wait_until

with_and_without_epochs = pytest.mark.parametrize("epochs", ["epochs", "no-epochs"], indirect=True)


@pytest.fixture
def epochs(request, monkeypatch):
    if getattr(request, "param", None) == "no-epochs":
        monkeypatch.setenv("MWFS_NO_EPOCHS", "1")


@pytest.fixture
def first(epochs, new_remote_volume):
    return new_remote_volume().mount()


@pytest.fixture
def join(first, new_remote_volume):
    """Mounts the volume again, and returns where."""
    return lambda: new_remote_volume(bricks=first.bricks).mount().path


def in_parallel(function, *arguments):
    children = [Child(function, *each) for each in arguments]
    return [child.result() for child in children]


def test_a_rewrite_of_the_same_size_and_mtime_is_seen(first, join):
    file = first.path / "file"
    file.write_bytes(noise(MIB))
    times = (file.stat().st_atime_ns, file.stat().st_mtime_ns)
    with opened(file, os.O_RDONLY) as early:
        assert os.pread(early, MIB, 0) == noise(MIB)
        other = join() / "file"
        for seed in range(1, 4):
            with opened(other, os.O_WRONLY) as fd:
                os.write(fd, noise(MIB, seed))
                os.utime(fd, ns=times)
            assert os.pread(early, MIB, 0) == noise(MIB, seed)
            assert file.read_bytes() == noise(MIB, seed)


def test_attributes_are_seen(first, join):
    file = first.path / "file"
    with opened(file, os.O_RDWR | os.O_CREAT) as fd:
        other = join() / "file"
        for number in range(1, 4):
            os.fstat(fd)
            other.chmod(0o600 + number)
            assert stat.S_IMODE(os.fstat(fd).st_mode) == mode_of(file) == 0o600 + number
            os.truncate(other, number)
            assert os.pread(fd, PAGE, 0) == bytes(number)
            os.fchmod(fd, 0o644)
            assert mode_of(other) == 0o644


@with_and_without_epochs
def test_names_come_and_go(first, join):
    here = first.path
    for name in ("kept", "removed", "listed", "source", "target"):
        (here / name).mkdir()
    for name in ("kept/old", "kept/new", "removed/file", "listed/file", "source/file"):
        (here / name).write_text(name)
    (here / "source/file").rename(here / "target/file")
    assert os.listdir(here / "listed") == ["file"]
    assert not (here / "made").exists()
    there = join()

    (there / "made").touch()
    assert (here / "made").exists()
    for name in ("removed/file", "listed/file", "target/file"):
        assert (here / name).exists()
        (there / name).unlink()
        assert not (here / name).exists()
    assert (here / "kept/old").read_text() == "kept/old"
    (there / "kept/new").rename(there / "kept/old")
    assert (here / "kept/old").read_text() == "kept/new"
    assert os.listdir(here / "kept") == ["old"]


@with_and_without_epochs
def test_both_mounts_race_for_the_same_names(first, join):
    def race(root):
        won = 0
        for number in range(20):
            with contextlib.suppress(FileExistsError):
                (root / f"directory-{number}").mkdir()
                won += 1
            with opened(root / f"file-{number}", os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
                os.write(fd, b"x")
        return won

    assert sum(in_parallel(race, [first.path], [join()])) == 20
    assert [path.read_text() for path in first.path.glob("file-*")] == ["xx"] * 20


def test_both_mounts_write_parts_of_the_same_pages(capfd, first, join):
    """Each write locks a page while it waits for the lease, and so does each read."""
    pages, rounds = 8, 40

    def write_and_read(fd, offset):
        for number in range(1, rounds + 1):
            at = number % pages * PAGE + offset
            os.pwrite(fd, bytes([number]) * 10, at)
            assert os.pread(fd, 10, at) == bytes([number]) * 10
            os.pread(fd, 10, (at + 3 * PAGE) % (pages * PAGE))

    expected = bytearray(pages * PAGE)
    for number in range(1, rounds + 1):
        for offset in (100, 200, 300):
            at = number % pages * PAGE + offset
            expected[at:at + 10] = bytes([number]) * 10

    (first.path / "file").write_bytes(bytes(pages * PAGE))
    with (opened(first.path / "file", os.O_RDWR) as here,
          opened(join() / "file", os.O_RDWR) as there):
        in_parallel(write_and_read, (here, 100), (here, 200), (there, 300))
        assert os.pread(here, MIB, 0) == os.pread(there, MIB, 0) == expected
    assert "slow to drop" not in capfd.readouterr().err


def test_appends_go_to_the_end_that_the_other_mount_left(first, join):
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
    expected = b""
    with (opened(first.path / "log", flags) as here, opened(join() / "log", flags) as there,
          opened(first.path / "log", os.O_RDONLY) as reader):
        for number in range(7):
            fd, record = (here, there)[number % 2], noise(1000 + number, number)
            os.write(fd, record)
            expected += record
            assert os.fstat(fd).st_size == len(expected)
            if number % 3 == 0:
                assert os.pread(reader, MIB, 0) == expected


def test_mappings_agree_at_msync(first, join):
    (first.path / "file").write_bytes(bytes(4 * PAGE))
    with (opened(first.path / "file", os.O_RDWR) as here, mmap.mmap(here, 0) as one,
          opened(join() / "file", os.O_RDWR) as there, mmap.mmap(there, 0) as other):
        for number in range(1, 5):
            writer, reader = (one, other) if number % 2 else (other, one)
            before = reader[:]
            writer[number::PAGE] = bytes([number]) * 4
            writer.flush()
            assert before != reader[:] == writer[:]


def test_a_file_that_is_passed_back_and_forth_can_still_be_mapped(first, join):
    file = first.path / "file"
    file.write_bytes(b"old")
    with opened(file, os.O_RDONLY):
        other = join() / "file"
        other.write_bytes(b"new")
        with opened(file, os.O_RDWR) as fd, mmap.mmap(fd, 0) as mapping:
            assert mapping[:] == b"new"
            mapping[:] = b"end"
        assert other.read_bytes() == b"end"


def test_an_exclusive_create_sees_through_a_cached_miss(first, join):
    there = join()
    assert not (first.path / "file").exists()
    (there / "file").touch()
    with fails_with(errno.EEXIST):
        os.open(first.path / "file", os.O_WRONLY | os.O_CREAT | os.O_EXCL)


def test_a_lone_mount_keeps_what_is_mounted_inside_it_while_its_bricks_are_away(
        privileged, first):
    inner = first.path / "inner"
    inner.mkdir()
    run("mount", "--no-mtab", "-t", "tmpfs", "tmpfs", inner)
    try:
        for brick in first.bricks:
            brick.kill()
        wait_until(lambda: first.status()["sharing"]["has_lapsed"], "the lease to lapse")
        for brick in first.bricks:
            brick.start()
        assert inner.is_mount()
    finally:
        machine.detach(inner)
