"""What disks and people do to a brick that is not running."""

import ctypes
import json
import os
import shutil

from .support import KIB, PAGE, noise, run


def flip_byte(path, offset):
    """As rot does, this leaves the file's times alone."""
    status = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def private(brick, name):
    return brick.path / ".mwfs" / name


def newest_segment(brick):
    return max(private(brick, "journal").glob("0*"))


def spoil_journal(brick):
    """The last ledger goes, and the proof that it was synced stays."""
    segment = newest_segment(brick)
    flip_byte(segment, segment.stat().st_size - 40)


def remove_journal(brick):
    shutil.rmtree(private(brick, "journal"))


def spoil_index(brick):
    index = private(brick, "index")
    index.write_bytes(noise(index.stat().st_size))


def remove_index(brick):
    private(brick, "index").unlink()


def spoil_identity(brick):
    identity = private(brick, "identity")
    fields = json.loads(identity.read_text())
    identity.write_text(json.dumps({**fields, "volume": fields["brick"]}))


def raise_format(brick):
    identity = private(brick, "identity")
    identity.write_text(identity.read_text().replace('"format": 1', '"format": 2'))


def raise_index_format(brick):
    with open(private(brick, "index"), "r+b") as index:
        index.seek(63)
        index.write(b"\2")


def fingerprint(brick):
    """Changes with any name or byte in the brick."""
    return run("find", brick.path, "-printf", "%p %i %s %T@\n").stdout


def populate(top):
    """A little of all that a plain tree shows."""
    (top / "dir/empty").mkdir(parents=True)
    (top / "dir/data").write_bytes(noise(300 * KIB))
    os.link(top / "dir/data", top / "link")
    os.symlink("nowhere", top / "dir/symlink")
    os.mkfifo(top / "fifo", 0o640)
    (top / "nothing").touch()
    with open(top / "sparse", "wb") as file:
        file.seek(5000 * KIB)
        file.write(b"middle")
        file.truncate(9000 * KIB)


def checksum(data, seed=0):
    xxhash = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxhash.restype = ctypes.c_uint64
    xxhash.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64
    return xxhash(data, len(data), seed).to_bytes(8, "little")


def rewrite_in_index(brick, old, new):
    """As a fault in memory would: the index's pages get checksums that fit."""
    index = private(brick, "index")
    content = index.read_bytes()
    assert old in content and len(old) == len(new)
    content = content.replace(old, new)
    with open(index, "r+b") as file:
        for offset in range(0, len(content), PAGE):
            body = content[offset:offset + PAGE - 8]
            file.write(body + checksum(body, offset))
