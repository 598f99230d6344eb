"""The power of the mount and of every brick fails at once, and each disk drops what is unsynced."""

import itertools
import os
import random
import shutil
import signal
import time

import pytest

from harness import tree
from harness.child import Child, shared_number
from harness.history import Load
from harness.remote import SHORT_LEASE, RemoteBrick
from harness.support import KIB, MIB, fsync_path, noise, opened, wait_until

CUTS_PER_TEST = 20
RECORD_BYTES = 700


@pytest.fixture(params=["directories", "daemons"])
def volume(request, new_remote_volume, new_brick, bricks_on_disks):
    bricks = bricks_on_disks([512 * MIB] * 3)
    if request.param == "daemons":
        bricks = [new_brick(disk=brick.disk).start() for brick in bricks]
    return new_remote_volume(SHORT_LEASE, bricks)


def served(volume):
    return [brick for brick in volume.bricks if isinstance(brick, RemoteBrick)]


def cut_all_power(volume, mount_pid):
    for pid in (mount_pid, *(brick.daemon.pid for brick in served(volume))):
        os.kill(pid, signal.SIGKILL)
    for brick in volume.bricks:
        brick.disk.cut_power()


def boot(volume):
    if volume.is_mounted():
        volume.clear_dead_mount()
    for brick in served(volume):
        brick.daemon.wait()
    for brick in volume.bricks:
        brick.disk.restore_power()
    for brick in served(volume):
        brick.start()


def cut_during_recovery(volume, chance):
    mounting = volume.programs.start("mwfs", "-f", *volume.arguments())
    # The time is the test's input. Daemons keep the volume for its last mount for 1.5 s.
    time.sleep(chance.uniform(0, 1.8 if served(volume) else 0.2))
    cut_all_power(volume, mounting.pid)
    mounting.communicate()
    boot(volume)


class Records:
    """Numbered O_DSYNC writes; and versions of a file, each synced and renamed into place."""

    def __init__(self, directory):
        self.directory = directory
        self.acknowledged = shared_number()
        directory.mkdir()
        self.child = Child(self._run)

    @staticmethod
    def _version(number):
        return f"{number}\n".encode() + noise(number * 7919 % (600 * KIB), number)

    def _run(self):
        with opened(self.directory / "log", os.O_WRONLY | os.O_CREAT | os.O_DSYNC) as log:
            for number in itertools.count(1):
                with opened(self.directory / "next", os.O_WRONLY | os.O_CREAT) as fd:
                    os.write(fd, self._version(number))
                    os.fsync(fd)
                os.rename(self.directory / "next", self.directory / "current")
                if number % 2:
                    fsync_path(self.directory)
                os.write(log, noise(RECORD_BYTES, number))
                self.acknowledged.value = number

    def assert_all_are_there(self):
        log, current = ((self.directory / name).read_bytes() for name in ("log", "current"))
        count, version = len(log) // RECORD_BYTES, int(current.split(b"\n")[0])
        assert self.acknowledged.value <= count <= version <= self.acknowledged.value + 1
        assert log == b"".join(noise(RECORD_BYTES, number + 1) for number in range(count))
        assert current == self._version(version)


class Bulk:
    """Files large enough to bypass the journal. Each is appended to, and then patched."""

    PIECE_BYTES, PIECES, PATCH = 200 * KIB + 1, 16, b"patch"

    def __init__(self, directory):
        self.directory = directory
        self.promised = shared_number()
        directory.mkdir()
        self.child = Child(self._run)

    def _contents(self, number):
        return noise(self.PIECE_BYTES * self.PIECES, number)

    def _run(self):
        for number in itertools.count():
            contents = self._contents(number)
            with opened(self.directory / str(number), os.O_WRONLY | os.O_CREAT) as fd:
                for piece in range(self.PIECES):
                    os.write(fd, contents[piece * self.PIECE_BYTES:][:self.PIECE_BYTES])
                    if piece % 5 == 2:
                        os.fsync(fd)
                        self.promised.value = number * self.PIECES + piece + 1
                os.pwrite(fd, self.PATCH, 2 * MIB)
            if number > 1:
                os.unlink(self.directory / str(number - 2))

    def assert_prefix_is_there(self):
        *older, newest = sorted(int(path.name) for path in self.directory.iterdir())
        for number in (*older, newest):
            found, whole = (self.directory / str(number)).read_bytes(), self._contents(number)
            patched = whole[:2 * MIB] + self.PATCH + whole[2 * MIB + len(self.PATCH):]
            assert found == patched or (number == newest and whole.startswith(found))
        assert newest * self.PIECES + len(found) // self.PIECE_BYTES >= self.promised.value


def survive_cuts(volume, seed, count):
    chance = random.Random(seed)
    volume.options += chance.choice(["", ",confirms=1", ",multi-write=1,block-size=16K",
                                     ",multi-write=0,commit-buffer=2M", ",redundancy=2"])
    volume.mount()
    earlier = None
    for cut in range(count):
        top, period = volume.path / str(cut), chance.choice([3, 20, 60])

        def fsync_now_and_then(number, step, directory):
            if number % period == 0:
                fsync_path(directory / step.name if step.call == "write" else directory)
            return number % period == 0

        top.mkdir()
        records, bulk = Records(top / "records"), Bulk(top / "bulk")
        load = Load(top / "load", chance.random(), fsync_now_and_then)
        wait_until(lambda: records.acknowledged.value and bulk.promised.value > 5,
                   "the first records")
        # Without its syncs, more of the other load is at risk.
        if chance.random() < 0.5:
            records.child.signal(signal.SIGKILL)
        if chance.random() < 0.25:
            bulk.child.signal(signal.SIGKILL)
        load.wait_for_steps(load.done.value + period + chance.randrange(1, 400))
        cut_all_power(volume, volume.daemon.pid)
        volume.daemon.wait()
        load.wait_for_failure()
        records.child.wait()
        bulk.child.wait()
        boot(volume)
        if cut % 4 == 1:
            cut_during_recovery(volume, chance)

        volume.mount()
        load.assert_prefix_is_there()
        records.assert_all_are_there()
        bulk.assert_prefix_is_there()
        if earlier:
            tree.assert_same(tree.snapshot(volume.path / str(cut - 1)), earlier, tree.EVERYTHING,
                             "what the cut before had left")
            shutil.rmtree(volume.path / str(cut - 1))
        earlier = tree.snapshot(top)
        volume.control("status", "--wait")
        volume.sync()
        volume.assert_bricks_show(tree.snapshot(volume.path))
    assert "0 repaired" in volume.control("scrub").stdout


def test_bulk_data_reaches_each_disk_once(volume):
    volume.mount()
    before = [brick.disk.bytes_written() for brick in volume.bricks]
    (volume.path / "bulk").write_bytes(noise(48 * MIB))
    volume.unmount()
    for brick, written in zip(volume.bricks, before):
        assert 1 <= (brick.disk.bytes_written() - written) / (48 * MIB) <= 1.2


def test_a_few_power_cuts(volume):
    survive_cuts(volume, seed=0, count=3)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 6))
def test_many_power_cuts(volume, seed):
    survive_cuts(volume, seed, CUTS_PER_TEST)
