"""Holes and fallocate. mwfs counts space, and finds holes, exactly in pages of 4 KiB."""

import errno
import os

from harness.linux import (COLLAPSE_RANGE, INSERT_RANGE, KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE,
                           fallocate)
from harness.oracle import like_local
from harness.support import GIB, MIB, PAGE, fails_with, noise, opened, read_uncached

CREATE = os.O_RDWR | os.O_CREAT


def pages_of(file):
    return os.stat(file).st_blocks * 512 / PAGE


def data_ranges(path):
    ranges, end = [], 0
    with opened(path, os.O_RDONLY) as fd:
        while True:
            try:
                start = os.lseek(fd, end, os.SEEK_DATA)
            except OSError as error:
                assert error.errno == errno.ENXIO
                return ranges
            end = os.lseek(fd, start, os.SEEK_HOLE)
            ranges.append((start, end))


def test_holes_are_found_and_take_no_space(volume):
    file = volume.path / "file"
    with opened(file, CREATE) as fd:
        os.pwrite(fd, b"a", 10)
        os.pwrite(fd, b"bb", 5 * PAGE - 1)
        os.pwrite(fd, b"c", 5 * GIB + 7)
    for _ in range(2):
        assert data_ranges(file) == [(0, PAGE), (4 * PAGE, 6 * PAGE), (5 * GIB, 5 * GIB + 8)]
        assert pages_of(file) == 4
        volume.verify()
    for brick in volume.bricks:
        assert os.stat(brick.path / "file").st_blocks * 512 < MIB


def test_pages_are_counted_through_each_kind_of_change(volume):
    file = volume.path / "file"
    steps = [
        (lambda fd: os.pwrite(fd, b"x" * (10 * PAGE + 1), 0), 11),
        (lambda fd: os.pwrite(fd, b"y" * PAGE, 100), 11),
        (lambda fd: os.ftruncate(fd, 100 * PAGE), 11),
        (lambda fd: fallocate(fd, PUNCH_HOLE, PAGE + 1, 3 * PAGE), 9),
        (lambda fd: os.pwrite(fd, b"z", 2 * PAGE), 10),
        (lambda fd: fallocate(fd, 0, 9 * PAGE, 11 * PAGE), 19),
        (lambda fd: fallocate(fd, KEEP_SIZE, 200 * PAGE, 2 * PAGE), 21),
        (lambda fd: os.ftruncate(fd, 4 * PAGE + 1), 4),
        (lambda fd: os.ftruncate(fd, 0), 0)]
    # The second time, each change meets a file that only the bricks know.
    for between in (lambda: None, volume.remount):
        for number, (change, pages) in enumerate(steps):
            with opened(file, CREATE) as fd:
                change(fd)
            assert pages_of(file) == pages, f"step {number}"
            between()
            assert pages_of(file) == pages, f"step {number}"


@like_local
def test_seeking_at_the_end_of_a_file(root):
    with opened(root / "file", CREATE) as fd:
        os.write(fd, b"x" * 100)
        assert os.lseek(fd, 50, os.SEEK_DATA) == 50
        assert os.lseek(fd, 50, os.SEEK_HOLE) == 100
        for whence in (os.SEEK_DATA, os.SEEK_HOLE):
            with fails_with(errno.ENXIO):
                os.lseek(fd, 100, whence)
        os.ftruncate(fd, MIB)
        assert os.lseek(fd, MIB // 2, os.SEEK_HOLE) == MIB // 2
        with fails_with(errno.ENXIO):
            os.lseek(fd, MIB // 2, os.SEEK_DATA)


@like_local
def test_allocating_keeps_the_data(root):
    with opened(root / "file", CREATE) as fd:
        os.write(fd, b"data")
        fallocate(fd, 0, 0, 10000)
        fallocate(fd, KEEP_SIZE, 0, MIB)
        assert pages_of(fd) >= MIB / PAGE
    assert read_uncached(root / "file") == b"data" + bytes(9996)


@like_local
def test_a_punched_range_reads_as_zeros(root):
    data = noise(10 * PAGE)
    with opened(root / "file", CREATE) as fd:
        os.write(fd, data)
        fallocate(fd, PUNCH_HOLE, 100, 3 * PAGE)
        fallocate(fd, PUNCH_HOLE, 9 * PAGE, MIB)
    expected = data[:100] + bytes(3 * PAGE) + data[3 * PAGE + 100:9 * PAGE] + bytes(PAGE)
    assert read_uncached(root / "file") == expected
    assert data_ranges(root / "file") == [(0, PAGE), (3 * PAGE, 9 * PAGE)]


@like_local
def test_zeroing_a_range_extends_the_file_unless_told_not_to(root):
    with opened(root / "file", CREATE) as fd:
        os.write(fd, b"x" * 10000)
        fallocate(fd, ZERO_RANGE, 10, 5000)
        fallocate(fd, ZERO_RANGE | KEEP_SIZE, 9000, 50000)
        assert os.fstat(fd).st_size == 10000
        fallocate(fd, ZERO_RANGE, 8000, 4000)
    assert read_uncached(root / "file") == b"x" * 10 + bytes(5000) + b"x" * 2990 + bytes(4000)


def test_shifting_a_range_is_refused(volume):
    with opened(volume.path / "file", CREATE) as fd:
        os.write(fd, noise(4 * PAGE))
        for mode in (COLLAPSE_RANGE, INSERT_RANGE):
            with fails_with(errno.EOPNOTSUPP):
                fallocate(fd, mode, PAGE, PAGE)
        fallocate(fd, 0, 0, PAGE)  # the refusals have not turned fallocate off
    assert read_uncached(volume.path / "file") == noise(4 * PAGE)
