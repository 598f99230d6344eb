"""Reads a whole tree into a value, to compare a mount with a local directory, a brick or itself."""

import errno
import hashlib
import os
import stat

from .support import KIB, MIB, drop_cache, opened

CHUNK = 64 * KIB
ZEROS = bytes(CHUNK)

# What the same calls give on any filesystem, what a copy keeps, and what a remount keeps.
CONTENT = ("type", "mode", "owner", "size", "data", "device", "links", "xattrs")
COPIED = CONTENT + ("mtime",)
EVERYTHING = COPIED + ("inode", "link_count", "blocks", "atime", "ctime")


def _chunk_offsets(fd, size):
    """Only a huge file is read by SEEK_DATA, so that a fault there cannot hide others."""
    offset = 0
    while offset < size:
        if size > 256 * MIB:
            try:
                offset = os.lseek(fd, offset, os.SEEK_DATA) // CHUNK * CHUNK
            except OSError as error:
                assert error.errno == errno.ENXIO
                return
        yield offset
        offset += CHUNK


def _digest(path, size):
    digest = hashlib.sha1()
    with opened(path, os.O_RDONLY) as fd:
        drop_cache(fd)
        for offset in _chunk_offsets(fd, size):
            chunk = os.pread(fd, CHUNK, offset)
            assert len(chunk) == min(CHUNK, size - offset)
            if chunk != ZEROS[:len(chunk)]:
                digest.update(b"%d:" % offset + chunk)
    return digest.hexdigest()


def describe(path):
    status = os.lstat(path)
    type_ = stat.filemode(status.st_mode)[0]
    data = None
    if type_ == "-":
        data = _digest(path, status.st_size)
    elif type_ == "l":
        data = os.readlink(path)
    # A label that the machine's security module gives is no part of the tree.
    names = set(os.listxattr(path, follow_symlinks=False)) - {"security.selinux"}
    return {
        "type": type_, "mode": stat.S_IMODE(status.st_mode), "data": data,
        "owner": (status.st_uid, status.st_gid), "size": None if type_ == "d" else status.st_size,
        "device": status.st_rdev, "inode": status.st_ino, "link_count": status.st_nlink,
        "blocks": status.st_blocks, "atime": status.st_atime_ns, "mtime": status.st_mtime_ns,
        "ctime": status.st_ctime_ns,
        "xattrs": {name: os.getxattr(path, name, follow_symlinks=False) for name in names},
    }


def _walk(directory, prefix, leave_out=()):
    # Going by descriptor reaches paths that are longer than PATH_MAX.
    with opened(directory, os.O_RDONLY | os.O_DIRECTORY) as fd:
        names = os.listdir(fd)
        assert len(names) == len(set(names)), f"{prefix or '/'} lists a name twice"
        for name in sorted(set(names) - set(leave_out)):
            path = f"/proc/self/fd/{fd}/{name}"
            item = describe(path)
            yield prefix + name, item
            if item["type"] == "d":
                yield from _walk(path, f"{prefix}{name}/")


def snapshot(root, leave_out=()):
    """Maps each path under `root` to its facts. `links` is the first path of the same inode."""
    tree = dict(_walk(root, "", leave_out))
    first_paths = {}
    for path, item in tree.items():
        item["links"] = first_paths.setdefault(item["inode"], path)
    return tree


def assert_same(found, expected, fields, what):
    differences = [f"{path}: missing" for path in expected.keys() - found.keys()]
    differences += [f"{path}: should not be there" for path in found.keys() - expected.keys()]
    differences += [
        f"{path}: {field} is {found[path][field]!r:.200}, not {expected[path][field]!r:.200}"
        for path in found.keys() & expected.keys()
        for field in fields if found[path][field] != expected[path][field]]
    assert not differences, "\n  ".join([f"{what}:", *sorted(differences)[:20]])


def assert_plain_tree_shows(brick_path, tree):
    """A brick leaves out set-id bits and devices, and unless it is root's keeps its own access."""
    own = os.stat(brick_path).st_uid, os.stat(brick_path).st_gid
    is_roots = own[0] == 0

    def projected(item):
        own_access = 0 if is_roots else 0o700 if item["type"] == "d" else 0o600
        mode = item["mode"] & 0o1777 | own_access
        return {**item, "mode": mode, "owner": item["owner"] if is_roots else own}

    expected = {path: projected(item) for path, item in tree.items() if item["type"] not in "bc"}
    found = snapshot(brick_path, leave_out=(".mwfs",))
    assert_same(found, expected, ("type", "mode", "owner", "size", "data", "links", "mtime"),
                f"the plain tree of {brick_path}")
    assert stat.S_IMODE(os.stat(brick_path).st_mode) == 0o700


def plain_tree_shows(brick_path, tree):
    """For a brick that may be changing meanwhile."""
    try:
        assert_plain_tree_shows(brick_path, tree)
    except (AssertionError, OSError):
        return False
    return True
