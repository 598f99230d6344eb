"""Keeps the tests from the machine, and from hanging.

As root, the run has a mount namespace of its own, so a test may mount over /var/lib or /dev/fuse.
Each program that a test starts inherits a mark in its environment. By that mark, and by the mount
table, all that a test leaves is found and ended: after the test, or by the watchdog when the test
is late or pytest has died. The watchdog is a process, since a thread stuck in a mount can hold
Python's lock.
"""

import contextlib
import fcntl
import multiprocessing
import os
import re
import select
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

from . import linux
from .support import opened, run

MARK = "MWFS_TEST_RUN"
FIFREEZE = 0xC0045877
FITHAW = 0xC0045878

Mount = namedtuple("Mount", "path type source options")


def mount_table():
    def unescaped(field):
        return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)

    rows = map(bytes.split, Path("/proc/self/mounts").read_bytes().splitlines())
    fields = ([unescaped(os.fsdecode(field)) for field in row[:4]] for row in rows)
    return [Mount(Path(path), type_, source, options.split(","))
            for source, path, type_, options in fields]


def mounts_under(directory):
    """The newest first."""
    return [mount for mount in reversed(mount_table()) if mount.path.is_relative_to(directory)]


def mounts_at(path):
    return [mount for mount in mount_table() if mount.path == path]


def detach(path):
    if os.geteuid() == 0:
        run("umount", "--lazy", "--internal-only", "--no-canonicalize", "--no-mtab", path)
    else:
        run("fusermount3", "-uz", path)


def enter_private_namespace(in_use):
    linux.call("unshare", linux.CLONE_NEWNS)
    run("mount", "--make-rprivate", "/")
    # A copy of somebody's mount in here would keep its daemon running after they unmount it.
    for mount in mounts_under("/"):
        if mount.type == "fuse.mwfs" and not any(p.is_relative_to(mount.path) for p in in_use):
            with contextlib.suppress(AssertionError):  # it may be gone already
                detach(mount.path)


def adopt_orphans():
    """A daemon that goes into the background becomes our child, so that we learn how it ends."""
    linux.call("prctl", linux.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def marked_processes(top):
    mark = os.fsencode(f"{MARK}={top}")
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                yield pid


def thaw_all(top):
    for mount in mounts_under(top):
        if mount.source.startswith("/dev/loop"):
            with contextlib.suppress(OSError), opened(mount.path, os.O_RDONLY) as fd:
                # A bind mount shows the source of the machine's own filesystem.
                if os.fstat(fd).st_dev != os.stat(top).st_dev:
                    fcntl.ioctl(fd, FITHAW)


def end_processes(top):
    """Calls that wait in a mount fail once its daemon is gone."""
    thaw_all(top)
    pids = list(marked_processes(top))
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return pids


def clean_up(top, directory):
    for child in multiprocessing.active_children():
        child.kill()
    for pid in end_processes(top):
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, 0)
    for mount in mounts_under(directory):
        detach(mount.path)
    subprocess.run(["chmod", "-R", "u+rwX", directory], stderr=subprocess.DEVNULL)
    run("rm", "-rf", "--one-file-system", directory)


class Watchdog:
    """When an armed watchdog runs out, pytest gets SIGALRM and the test's processes are killed."""

    QUIT = bytes([255])

    def __init__(self, top):
        orders, self._orders = os.pipe()
        runner = os.getpid()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(self._orders)
                os.setsid()  # Ctrl-C is for pytest
                self._watch(orders, runner, top)
                clean_up(top, top)
            finally:
                os._exit(0)
        os.close(orders)

    @staticmethod
    def _watch(orders, runner, top):
        """An order is one byte: the minutes to wait, 0 for no end, or QUIT."""
        ended = os.pidfd_open(runner)
        seconds = None
        while True:
            ready, _, _ = select.select([orders, ended], [], [], seconds)
            if not ready:
                os.kill(runner, signal.SIGALRM)
                end_processes(top)
            elif ended in ready or (order := os.read(orders, 1)) in (b"", Watchdog.QUIT):
                return
            else:
                seconds = 60 * order[0] or None

    @contextlib.contextmanager
    def armed(self, minutes):
        os.write(self._orders, bytes([minutes]))
        try:
            yield
        finally:
            os.write(self._orders, bytes([0]))

    def stop(self):
        os.write(self._orders, self.QUIT)
        os.waitpid(self._pid, 0)
        os.close(self._orders)
