"""A small ext4 filesystem on a loop device, which a test can freeze, fill, or cut the power of."""

import contextlib
import fcntl
import os
import struct
from pathlib import Path

from .machine import FIFREEZE, FITHAW
from .support import opened, run, unavailable, wait_until

FS_IOC_SHUTDOWN = 0x8004587D
NO_LOG_FLUSH = 2
SECTORS_WRITTEN_FIELD = 6
FLUSHES_FIELD = 15


class Disk:
    def __init__(self, path, size, inodes=None):
        self.path = path
        self._image = path.with_suffix(".img")
        path.mkdir()
        with open(self._image, "wb") as image:
            image.truncate(size)
        run("mkfs.ext4", "-q", "-b4096", "-m0", "-Elazy_journal_init=1,nodiscard",
            *([f"-N{inodes}"] if inodes else []), self._image)
        if (result := self._mount(check=False)).returncode != 0:
            unavailable(f"cannot mount a loop device: {result.stderr.strip()}")

    def _mount(self, check=True):
        # The loop device goes when the mount does.
        return run("mount", "--no-mtab", "-o", "loop,noinit_itable", self._image, self.path,
                   check=check)

    def _control(self, request, argument=0):
        with opened(self.path, os.O_RDONLY) as fd:
            fcntl.ioctl(fd, request, argument)

    def freeze(self):
        """Every write to the disk waits until the thaw. Reads go on."""
        self._control(FIFREEZE)

    def thaw(self):
        self._control(FITHAW)

    def _counter(self, field):
        device = os.stat(self.path).st_dev
        counters = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text()
        return int(counters.split()[field])

    def flushes(self):
        """How often the disk has been told to make its writes durable."""
        return self._counter(FLUSHES_FIELD)

    def bytes_written(self):
        return 512 * self._counter(SECTORS_WRITTEN_FIELD)

    def cut_power(self):
        """Drops all that is not synced. The disk fails every call until restore_power."""
        self._control(FS_IOC_SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))

    def restore_power(self):
        self.detach()
        self.attach()

    def detach(self):
        """A mount that has lost this disk may take a moment to close its files."""
        wait_until(lambda: run("umount", "--no-mtab", self.path, check=False).returncode == 0,
                   "the disk to be free")

    def attach(self):
        self._mount()


@contextlib.contextmanager
def frozen(bricks):
    with contextlib.ExitStack() as thaws:
        for brick in bricks:
            brick.disk.freeze()
            thaws.callback(brick.disk.thaw)
        yield
