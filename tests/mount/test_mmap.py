"""Shared mappings, and how they and the kernel's cache agree with writes."""

import mmap
import os

import pytest

from harness.child import Child
from harness.oracle import like_local
from harness.support import MIB, PAGE, noise, opened, read_uncached


@like_local
def test_stores_to_a_mapping_reach_the_file(root):
    with opened(root / "file", os.O_RDWR | os.O_CREAT) as fd:
        os.ftruncate(fd, MIB + 100)
        with mmap.mmap(fd, 0) as mapping:
            mapping[:] = noise(MIB + 100)
            assert os.pread(fd, 100, MIB) == noise(MIB + 100)[MIB:]
            mapping.flush()
    assert read_uncached(root / "file") == noise(MIB + 100)


def test_stores_after_close_and_without_msync_last_a_remount(volume):
    def store():
        with opened(volume.path / "file", os.O_RDWR) as fd:
            mapping = mmap.mmap(fd, 0)
        mapping[PAGE:PAGE + 5] = b"later"

    (volume.path / "file").write_bytes(bytes(2 * PAGE))
    Child(store).result()
    volume.remount()
    assert (volume.path / "file").read_bytes() == bytes(PAGE) + b"later" + bytes(PAGE - 5)


@like_local
def test_two_processes_share_a_mapping(root):
    def store():
        with opened(root / "file", os.O_RDWR) as fd, mmap.mmap(fd, 0) as own:
            own[10:15] = b"child"

    (root / "file").write_bytes(bytes(PAGE))
    with opened(root / "file", os.O_RDONLY) as fd:
        with mmap.mmap(fd, 0, prot=mmap.PROT_READ) as mapping:
            assert mapping[10:15] == bytes(5)
            Child(store).result()
            assert mapping[10:15] == b"child"


@like_local
def test_a_private_mapping_leaves_the_file_alone(root):
    (root / "file").write_bytes(b"original")
    with opened(root / "file", os.O_RDWR) as fd, mmap.mmap(fd, 0, mmap.MAP_PRIVATE) as mapping:
        mapping[:4] = b"mine"
    assert read_uncached(root / "file") == b"original"


@pytest.mark.parametrize("writer_first", [True, False], ids=["writer-first", "reader-first"])
@like_local
def test_a_cached_reader_and_a_mapping_see_a_write_only_writer(root, writer_first):
    file = root / "file"
    file.write_bytes(bytes(4 * PAGE))
    order = (os.O_WRONLY, os.O_RDONLY) if writer_first else (os.O_RDONLY, os.O_WRONLY)
    with opened(file, order[0]) as first, opened(file, order[1]) as second:
        writer, reader = (first, second) if writer_first else (second, first)
        with mmap.mmap(reader, 0, prot=mmap.PROT_READ) as mapping:
            for step in range(100):
                offset, data = step * 131, noise(200, seed=step)
                assert os.pread(reader, 4 * PAGE, 0) == mapping[:]
                os.pwrite(writer, data, offset)
                assert mapping[offset:offset + 200] == data
                assert os.pread(reader, 200, offset) == data
        os.pwrite(writer, b"longer", 4 * PAGE)
        assert os.pread(reader, 100, 4 * PAGE) == b"longer"


@like_local
def test_a_write_only_writer_and_a_dirty_mapping_share_a_page(root):
    file = root / "file"
    file.write_bytes(bytes(PAGE))
    with opened(file, os.O_WRONLY) as writer, opened(file, os.O_RDWR) as fd:
        with mmap.mmap(fd, 0) as mapping:
            for offset in range(0, 100, 2):
                mapping[offset] = ord("m")
                os.pwrite(writer, b"w", offset + 1)
    assert read_uncached(file) == b"mw" * 50 + bytes(PAGE - 100)


@like_local
def test_an_appender_and_a_dirty_mapping_share_a_page(root):
    file = root / "file"
    file.write_bytes(bytes(50))
    with opened(file, os.O_WRONLY | os.O_APPEND) as writer, opened(file, os.O_RDWR) as fd:
        with mmap.mmap(fd, 0) as mapping:
            for offset in range(50):
                mapping[offset] = ord("m")
                os.write(writer, b"w")
    assert read_uncached(file) == b"m" * 50 + b"w" * 50


@pytest.mark.parametrize("afterwards", ["futimens", "fchmod", "nothing"])
@pytest.mark.parametrize("flag", [0, os.O_APPEND], ids=["overwrite", "append"])
@like_local
def test_cached_pages_do_not_outlast_a_write_only_write(root, flag, afterwards):
    """The reply to a change of attributes hides the new mtime, by which a kernel might notice."""
    def read_early(file, early):
        return os.pread(early, MIB, 0)

    def read_anew(file, early):
        return file.read_bytes()

    def map_early(file, early):
        with mmap.mmap(early, 0, prot=mmap.PROT_READ) as mapping:
            return mapping[:]

    stale = []
    for read in (read_early, read_anew, map_early):
        file, expected = root / read.__name__, noise(PAGE + 100)
        file.write_bytes(expected)
        with opened(file, os.O_RDONLY) as early, opened(file, os.O_WRONLY | flag) as writer:
            for size in (10, PAGE + 20):
                assert read_uncached(file) == expected
                data, offset = noise(size, seed=size), len(expected) if flag else 50
                os.lseek(writer, offset, os.SEEK_SET)
                os.write(writer, data)
                expected = expected[:offset] + data + expected[offset + size:]
                if afterwards == "futimens":
                    os.utime(writer)
                elif afterwards == "fchmod":
                    os.fchmod(writer, 0o600)
                if read(file, early) != expected:
                    stale.append((read.__name__, size))
    assert stale == []
