"""A volume as its user meets it: bricks, a mount point, and the programs."""

import contextlib
import json
import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

from . import tree
from .disk import Disk
from .machine import mounts_at
from .support import KIB, finish, run, start, wait_until

BUILD = Path(os.environ.get("MWFS_BUILD", Path(__file__).parents[3] / "build")).resolve()


class Programs:
    """mwfs and mwfsctl, as one user runs them. `prefix` is a command that becomes that user."""

    def __init__(self, directory=BUILD / "src", prefix=()):
        self.directory = directory
        self.prefix = prefix

    def command(self, name, *arguments):
        program = self.directory / name if name.startswith("mwfs") else name
        return [str(word) for word in (*self.prefix, program, *arguments)]

    def start(self, name, *arguments, **options):
        return start(*self.command(name, *arguments), **options)

    def run(self, name, *arguments, **options):
        return run(*self.command(name, *arguments), **options)


@dataclass
class DirectoryBrick:
    """A Volume needs only a brick's `address` in SOURCE and the `path` of its plain tree."""

    path: Path
    disk: Disk = None

    @property
    def address(self):
        return str(self.path)


class Daemon:
    """A running mwfs, which is our child even if it went into the background."""

    def __init__(self, pid):
        self.pid = pid
        self._status = None

    def running(self):
        if self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status is None

    def signal(self, number):
        assert self.running(), f"the daemon has ended with {self._status}"
        os.kill(self.pid, number)

    @contextlib.contextmanager
    def stopped(self):
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)
        try:
            yield
        finally:
            if self.running():
                os.kill(self.pid, signal.SIGCONT)

    def wait(self):
        """The exit status, or minus the signal."""
        wait_until(lambda: not self.running(), "the daemon to end", seconds=60)
        return self._status

    def _memory_bytes(self, field):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * KIB

    def memory_bytes(self):
        return self._memory_bytes("VmRSS")

    def peak_memory_bytes(self):
        return self._memory_bytes("VmHWM")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))


class Volume:
    def __init__(self, path, bricks, options="confirms=2", programs=Programs()):
        self.path = path
        self.bricks = bricks
        self.options = options
        self.programs = programs
        self.daemon = None

    def arguments(self):
        """With no bricks there is no SOURCE, which means the default volume."""
        source = ",".join(brick.address for brick in self.bricks)
        return [*(["-o", self.options] if self.options else []), *filter(None, [source]), self.path]

    def is_mounted(self):
        return bool(mounts_at(self.path))

    def mount(self):
        """In the foreground, so that pytest shows the daemon's log when a test fails."""
        command = self.programs.command("mwfs", "-f", *self.arguments())
        self.daemon = Daemon(os.posix_spawnp(command[0], command, os.environ))

        def usable():
            assert self.daemon.running(), f"{command} ended with {self.daemon.wait()}"
            return self.is_mounted() and self.control("status", "--json", check=False).stdout

        wait_until(usable, "the mount")
        return self

    def start_mounting(self):
        return self.programs.start("mwfs", *self.arguments())

    def finish_mounting(self, process, check=True):
        result = finish(process, check)
        if result.returncode == 0:
            assert self.is_mounted()
            self.daemon = Daemon(self.status()["pid"])
        return result

    def mount_in_background(self, check=True):
        """As users do. Returns what the command printed, and its status."""
        return self.finish_mounting(self.start_mounting(), check)

    def control(self, *arguments, check=True):
        return self.programs.run("mwfsctl", *arguments, self.path, check=check)

    def status(self):
        result = self.control("status", "--json", check=False)
        assert result.stdout, result.stderr
        status = json.loads(result.stdout)
        assert result.returncode == (0 if status["healthy"] else 1)
        return status

    def wait_for_waiting_calls(self, count=1):
        wait_until(lambda: self.status()["waiting_calls"] >= count, "a call to wait")

    @contextlib.contextmanager
    def counting(self):
        """Yields a dictionary that is given how far each counter rose within the block."""
        before, rises = self.status()["counters"], {}
        yield rises
        rises.update({name: now - before[name] for name, now in self.status()["counters"].items()})

    def sync(self):
        self.control("sync")

    def unmount(self):
        self.programs.run("fusermount3", "-u", self.path)
        assert self.daemon.wait() == 0

    def remount(self):
        self.unmount()
        self.mount()

    def kill(self):
        """Leaves a dead mount."""
        self.daemon.signal(signal.SIGKILL)
        assert self.daemon.wait() == -signal.SIGKILL

    def clear_dead_mount(self):
        self.programs.run("fusermount3", "-u", self.path)

    def assert_bricks_show(self, expected):
        for brick in self.bricks:
            tree.assert_plain_tree_shows(brick.path, expected)

    def verify(self):
        """The bricks agree with the mount, and a remount changes nothing. Returns the tree."""
        before = tree.snapshot(self.path)
        self.sync()
        self.assert_bricks_show(before)
        self.remount()
        tree.assert_same(tree.snapshot(self.path), before, tree.EVERYTHING, "after a remount")
        # Pages that were mended after the last checkpoint are checked again.
        wait_until(lambda: self.status()["healthy"], "the volume to be healthy")
        return before
