"""A directory brick whose disk hangs, fails or is missing holds nothing up, and returns unaided."""

import re

import pytest

from harness.disk import frozen
from harness.remote import verify_once_healed, wait_for_states
from harness.support import MIB, fsync_path, noise, wait_until

DATA = noise(MIB)


@pytest.fixture
def volume(new_volume, bricks_on_disks):
    volume = new_volume("confirms=2,brick-timeout=1s", bricks_on_disks([256 * MIB] * 3))
    volume.mount_in_background()
    return volume


def write_and_sync(volume, name):
    (volume.path / name).write_bytes(DATA)
    fsync_path(volume.path / name)


def test_a_hung_disk_stops_neither_writing_nor_unmounting_nor_mounting(volume):
    with frozen(volume.bricks[:1]):
        write_and_sync(volume, "first")
        wait_for_states(volume, "stalled", "in-service", "in-service")
        assert "hangs" in volume.control("unmount").stderr
        lingering = volume.daemon
        assert volume.bricks[0].address in volume.mount_in_background().stderr
        write_and_sync(volume, "second")
        wait_until(lambda: re.search("hang|still holds", volume.status()["bricks"][0]["reason"]),
                   "status to tell why")
    assert lingering.wait() == 0
    assert list(verify_once_healed(volume)) == ["first", "second"]


def test_a_mount_with_too_many_hung_disks_fails_in_time(volume):
    volume.unmount()
    volume.options += ",timeout=100ms"
    with frozen(volume.bricks[1:]):
        result = volume.mount_in_background(check=False)
    assert result.returncode == 1 and not volume.is_mounted()
    assert all(f"{brick.address} does not answer" in result.stderr for brick in volume.bricks[1:])


def test_a_failed_disk_is_let_go_and_rejoins_once_it_is_mounted_again(volume):
    disk = volume.bricks[0].disk
    disk.cut_power()
    write_and_sync(volume, "file")
    wait_for_states(volume, "failed", "in-service", "in-service")
    disk.detach()
    wait_for_states(volume, "absent", "in-service", "in-service")
    disk.attach()
    assert list(verify_once_healed(volume)) == ["file"]
