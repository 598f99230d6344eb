"""What releases have left in tests/fixtures: volumes, and the first words on a link."""

import contextlib
import errno
import json
import lzma
import os
import re
import signal
import socket
import struct
import tarfile
from collections import namedtuple
from pathlib import Path

from . import linux, machine, tree
from .damage import checksum
from .support import run
from .volume import DirectoryBrick

FIXTURES = Path(__file__).parents[2] / "fixtures"
LISTED = tree.EVERYTHING + ("pages",)
HANDSHAKE_OPTIONS = "insecure,confirms=1,lease-timeout=10s"
PREAMBLE_BYTES = 12
HEADER = struct.Struct("<QIIBB")
PING, PAYLOAD = 2, 2

# `value` is bytes, or a string for a field of type `text`.
Field = namedtuple("Field", "name value may_differ")
Speech = namedtuple("Speech", "speaker name fields")


@contextlib.contextmanager
def nameless_machine():
    """For recording: /mnt is empty and ours, so that no path or name of this machine is kept."""
    assert os.geteuid() == 0, "recording needs root"
    assert not FIXTURES.is_relative_to("/mnt"), "recording covers /mnt, where this checkout is"
    machine.enter_private_namespace(in_use=(FIXTURES,))
    linux.call("unshare", linux.CLONE_NEWUTS)
    socket.sethostname("example")
    run("mount", "--no-mtab", "-t", "tmpfs", "-o", "size=1G,mode=755", "fixture", "/mnt")
    os.umask(0o022)
    top = Path("/mnt/fixture")
    top.mkdir()
    os.environ.update({machine.MARK: f"{top}-{os.getpid()}", "LC_ALL": "C",
                       "LIBMOUNT_UTAB": str(top / "utab"),
                       "MWFS_KNOWN_BRICKS": str(top / "known-bricks")})
    try:
        yield top
    finally:
        for pid in machine.marked_processes(os.environ[machine.MARK]):
            os.kill(pid, signal.SIGKILL)


# Volumes

def _data_runs(path):
    """Where a file is not a hole, as [start, end] pairs."""
    runs, end = [], 0
    with open(path, "rb", buffering=0) as file:
        while True:
            try:
                start = file.seek(end, os.SEEK_DATA)
            except OSError as error:
                assert error.errno == errno.ENXIO
                return runs
            end = file.seek(start, os.SEEK_HOLE)
            runs.append([start, end])


def listing_of(root):
    """A snapshot in JSON's types, with the root as "." and where each file's data lies."""
    items = tree.snapshot(root)
    items["."] = {**tree.describe(root), "links": "."}
    return {path: {**item, "owner": list(item["owner"]),
                   "xattrs": {name: value.hex() for name, value in item["xattrs"].items()},
                   "pages": _data_runs(root / path) if item["type"] == "-" else None}
            for path, item in items.items()}


def write_listing(path, listing):
    lines = (f"{json.dumps(name)}: {json.dumps(listing[name], sort_keys=True)}"
             for name in sorted(listing))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _add_links_of_fifos(archive, top):
    """tar would unpack each name of a FIFO as a FIFO of its own."""
    first_names = {}
    with tarfile.open(archive, "a") as tar:
        for fifo in [member for member in tar.getmembers() if member.isfifo()]:
            link = tarfile.TarInfo(fifo.name)
            link.type = tarfile.LNKTYPE
            link.linkname = first_names.setdefault(os.stat(top / fifo.name).st_ino, fifo.name)
            if link.linkname != link.name:
                tar.addfile(link)


def pack(archive, bricks):
    top = bricks[0].path.parent
    run("tar", "--create", "--format=posix", "--sparse", "--numeric-owner", "--sort=name",
        "--pax-option=delete=ctime", "--file", top / "tar", "--directory", top,
        *(brick.path.name for brick in bricks))
    _add_links_of_fifos(top / "tar", top)
    archive.write_bytes(lzma.compress((top / "tar").read_bytes(), preset=7))


def unpack(archive, directory):
    run("tar", "--extract", "--numeric-owner", "--same-permissions", "--delay-directory-restore",
        "--file", archive, "--directory", directory)
    return [DirectoryBrick(path) for path in sorted(directory.iterdir())]


# Handshakes

def encoded(value):
    if isinstance(value, bytes):
        return value
    return struct.pack("<I", len(value.encode())) + value.encode()


def bytes_of(speech):
    return b"".join(encoded(field.value) for field in speech.fields)


def format_speech(speech):
    def line(field):
        shown = field.value.hex(" ") if isinstance(field.value, bytes) else json.dumps(field.value)
        return f"{'~' if field.may_differ else ' '} {field.name:<24}  {shown}\n"

    return f"{speech.speaker}: {speech.name}\n" + "".join(map(line, speech.fields))


def read_handshake(path):
    def field(line):
        mark, name, shown = re.fullmatch(r"([ ~]) (.+?)  +(.+)", line).groups()
        value = json.loads(shown) if shown.startswith('"') else bytes.fromhex(shown)
        return Field(name, value, mark == "~")

    paragraphs = [text.splitlines() for text in path.read_text().split("\n\n")]
    return [Speech(*title.split(": "), list(map(field, lines)))
            for title, *lines in paragraphs if not title.startswith("#")]


def take_text(data):
    """Returns it, and what follows."""
    end = 4 + int.from_bytes(data[:4], "little")
    assert end <= len(data), "a text runs past the end"
    return data[4:end].decode(), data[end:]


class Peer:
    """The other end of a link without TLS. A mount repeats a request that has no answer yet."""

    def __init__(self, connection, repeats):
        connection.settimeout(60)
        self._connection = connection
        self._repeats = repeats
        self._last = None

    def send(self, data):
        self._connection.sendall(data)

    def _read(self, size):
        data = b""
        while len(data) < size:
            more = self._connection.recv(size - len(data))
            assert more, "the peer has closed the link"
            data += more
        return data

    def _read_frame(self):
        head = self._read(HEADER.size)
        _, field_bytes, bulk_bytes, kind, bulk_kind = HEADER.unpack(head)
        head += self._read(field_bytes)
        bulk = self._read(bulk_bytes)
        assert head[:8] == checksum(head[8:]), "a frame's checksum is wrong"
        assert bulk_kind != PAYLOAD or head[-8:] == checksum(bulk), "a payload's checksum is wrong"
        return kind, head + bulk

    def hear(self):
        """The preamble, and after that each frame that is news."""
        if self._last is None:
            self._last = self._read(PREAMBLE_BYTES)
            return self._last
        while True:
            kind, frame = self._read_frame()
            if kind != PING and not (self._repeats and frame == self._last):
                self._last = frame
                return frame
