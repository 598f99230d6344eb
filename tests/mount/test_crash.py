"""After the mount is killed, or the power fails, the volume holds a prefix of its history."""

import errno
import itertools
import os
import random
from collections import namedtuple

import pytest

from harness.child import Child, shared_number
from harness.support import KIB, MIB, fails_with, fsync_path, noise, opened, wait_until

Step = namedtuple("Step", "call name other offset data", defaults=(None, 0, b""))


def history(seed):
    """Endless steps, each of which changes the tree by one system call."""
    chance, names = random.Random(seed), []
    for fresh in map(str, itertools.count()):
        call = "create" if len(names) < 3 else chance.choice(
            ["write"] * 6 + ["truncate", "rename", "unlink"] + ["create"] * 3 * (len(names) < 12))
        if call == "create":
            names.append(fresh)
            yield Step(call, fresh)
            continue
        name, other = chance.sample(names, 2)
        if call in ("rename", "unlink"):
            names.remove(name)
        length = chance.choice([20, 5000, 5000, 300 * KIB]) if call == "write" else 0
        yield Step(call, name, other, chance.randrange(100 * KIB), chance.randbytes(length))


def perform(step, directory):
    path = directory / step.name
    if step.call == "create":
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT))
    elif step.call == "write":
        with opened(path, os.O_WRONLY) as fd:
            assert os.pwrite(fd, step.data, step.offset) == len(step.data)
    elif step.call == "truncate":
        os.truncate(path, step.offset)
    elif step.call == "rename":
        os.rename(path, directory / step.other)
    else:
        os.unlink(path)


def model(step, files):
    old = files.pop(step.name, b"")
    start = old[:step.offset].ljust(step.offset, b"\0")
    if step.call == "create":
        files[step.name] = b""
    elif step.call == "write":
        files[step.name] = start + step.data + old[step.offset + len(step.data):]
    elif step.call == "truncate":
        files[step.name] = start
    elif step.call == "rename":
        files[step.other] = old


class Load:
    """Performs a history until a call fails. `secure(number, step, directory)` says whether the
    history up to a step that has returned is promised to last."""

    def __init__(self, directory, seed, secure):
        self.directory, self.seed = directory, seed
        self.done, self.promised = shared_number(), shared_number()
        directory.mkdir()
        fsync_path(directory)
        self.child = Child(self._run, secure)

    def _run(self, secure):
        for number, step in enumerate(history(self.seed), 1):
            perform(step, self.directory)
            self.done.value = number
            if secure(number, step, self.directory):
                self.promised.value = number

    def wait_for_steps(self, count):
        wait_until(lambda: self.done.value >= count or not self.child.running(), "the load")
        assert self.child.running(), self.child.result()

    def wait_for_failure(self):
        with pytest.raises(OSError):
            self.child.result()

    def assert_prefix_is_there(self):
        found = {path.name: path.read_bytes() for path in self.directory.iterdir()}
        files, matches = {}, []
        # The step after the last that returned may have got through too.
        for number, step in enumerate(itertools.islice(history(self.seed), self.done.value + 1), 1):
            model(step, files)
            if files == found:
                matches.append(number)
        assert matches, f"the tree is that of none of {self.done.value} steps"
        assert 0 < self.promised.value <= matches[-1]


def every_step(number, step, directory):
    return True


def every_close_after_a_write(number, step, directory):
    return step.call == "write"


def an_fsync_now_and_then(number, step, directory):
    if number % 50 == 0:
        fsync_path(directory)
    return number % 50 == 0


@pytest.mark.parametrize("options, secure", [
    ("confirms=2,window=0", every_step),
    ("confirms=1,window=0,multi-write=1", every_step),
    ("confirms=2,close-wait=on", every_close_after_a_write),
    ("confirms=2", an_fsync_now_and_then)])
def test_a_killed_mount_leaves_a_prefix_with_all_that_was_confirmed(new_volume, options, secure):
    volume = new_volume(options).mount()
    loads = []
    for seed, steps in enumerate((60, 170, 330, 90)):
        load = Load(volume.path / f"round-{seed}", seed, secure)
        loads.append(load)
        load.wait_for_steps(steps)
        volume.kill()
        load.wait_for_failure()
        volume.clear_dead_mount()
        volume.mount()
        load.assert_prefix_is_there()
    volume.verify()
    for load in loads:
        load.assert_prefix_is_there()


def test_a_power_cut_of_every_brick_keeps_all_that_was_synced(new_volume, bricks_on_disks):
    volume = new_volume(bricks=bricks_on_disks()).mount()
    with opened(volume.path / "next", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, noise(8 * MIB))
        os.fsync(fd)
    os.rename(volume.path / "next", volume.path / "file")
    load = Load(volume.path / "load", 0, an_fsync_now_and_then)
    load.wait_for_steps(220)
    for brick in volume.bricks:
        brick.disk.cut_power()
    volume.kill()
    load.wait_for_failure()
    volume.clear_dead_mount()
    for brick in volume.bricks:
        brick.disk.restore_power()
    volume.mount()
    assert (volume.path / "file").read_bytes() == noise(8 * MIB)
    load.assert_prefix_is_there()
    volume.verify()


def test_fsync_fails_when_too_few_disks_work(new_volume, bricks_on_disks):
    volume = new_volume("confirms=2,timeout=2s", bricks_on_disks()).mount()
    volume.sync()
    for brick in volume.bricks[1:]:
        brick.disk.cut_power()
    with fails_with(errno.EIO), opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"data")
        os.fsync(fd)
    status = volume.status()
    assert not status["healthy"]
    assert [brick["state"] == "in-service" for brick in status["bricks"]] == [True, False, False]
    volume.programs.run("fusermount3", "-u", volume.path)
    assert volume.daemon.wait() == 1
