"""After the mount is killed, the volume holds a prefix of its history."""

import errno
import os

import pytest

from harness.history import Load
from harness.support import fails_with, fsync_path, opened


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
