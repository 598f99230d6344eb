"""Whoever only reads a brick's plain tree does the brick no harm."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess

import pytest

from harness.support import MIB, opened


def append_past_a_hole(path):
    with opened(path, os.O_WRONLY) as fd:
        os.pwrite(fd, b"more", 4 * MIB)


USES = {
    "read": lambda path: path.read_bytes(),
    "write": append_past_a_hole,
    "rename": lambda path: path.rename(path.with_name("other")),
    "link": lambda path: os.link(path, path.with_name("other")),
    "chmod": lambda path: path.chmod(0o700),
}


@contextlib.contextmanager
def running(path):
    with subprocess.Popen([path], stdin=subprocess.PIPE):
        yield


@contextlib.contextmanager
def leased(path):
    """As Samba does, it gives the lease up when it is asked to."""
    with opened(path, os.O_RDONLY) as fd:
        before = signal.signal(signal.SIGIO,
                               lambda *_: fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK))
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        yield
    signal.signal(signal.SIGIO, before)


@pytest.mark.parametrize("holding, use", [*((running, use) for use in USES), (leased, "write")])
def test_a_file_that_is_held_in_the_plain_tree(new_volume, holding, use):
    volume = new_volume("", 1).mount()
    path = volume.path / "cat"
    shutil.copy(shutil.which("cat"), path)
    os.truncate(path, 2 * MIB)
    volume.remount()
    with holding(volume.bricks[0].path / "cat"):
        USES[use](path)
        volume.sync()
        volume.verify()
    volume.control("scrub")
    assert volume.status()["healthy"]
