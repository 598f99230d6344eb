"""The system calls that Python lacks, or repeats after EINTR."""

import ctypes
import os
from ctypes import c_int64, c_long, c_void_p

AT_FDCWD = -100
CLONE_NEWNS = 0x20000
CLONE_NEWUTS = 0x4000000
PR_SET_CHILD_SUBREAPER = 36
RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
RENAME_WHITEOUT = 4
KEEP_SIZE = 0x01
PUNCH_HOLE = 0x02 | KEEP_SIZE
COLLAPSE_RANGE = 0x08
ZERO_RANGE = 0x10
INSERT_RANGE = 0x20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.opendir.restype = c_void_p
_libc.telldir.restype = c_long


def call(name, *arguments):
    result = getattr(_libc, name)(*arguments)
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def rename(old, new, flags):
    call("renameat2", AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags)


def fallocate(fd, mode, offset, length):
    call("fallocate64", fd, mode, c_int64(offset), c_int64(length))


class _Dirent(ctypes.Structure):
    _fields_ = [("inode", ctypes.c_uint64), ("offset", c_int64), ("length", ctypes.c_ushort),
                ("type", ctypes.c_ubyte), ("name", ctypes.c_char * 256)]


_libc.readdir64.restype = ctypes.POINTER(_Dirent)


def read_directory(path, offset=0):
    """Yields (name, inode, type, the offset after it) for each entry from `offset` on."""
    stream = c_void_p(_libc.opendir(os.fsencode(path)))
    assert stream, os.strerror(ctypes.get_errno())
    try:
        _libc.seekdir(stream, c_long(offset))
        while True:
            ctypes.set_errno(0)
            if not (pointer := _libc.readdir64(stream)):
                assert ctypes.get_errno() == 0, os.strerror(ctypes.get_errno())
                return
            entry = pointer.contents
            yield os.fsdecode(entry.name), entry.inode, entry.type, entry.offset
    finally:
        _libc.closedir(stream)
