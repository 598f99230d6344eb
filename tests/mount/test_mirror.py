"""Two disks: the mirror goes on when one dies, and only the one that has all may mount alone."""

import pytest

from harness.remote import verify_once_healed, wait_for_states
from harness.support import MIB, assert_refused, fsync_path, noise, run
from harness.volume import DirectoryBrick

MIRROR = "confirms=2,min-confirms=1"
DATA = noise(MIB)


def write_and_sync(path):
    path.write_bytes(DATA)
    fsync_path(path)


@pytest.fixture
def survived(new_volume, bricks_on_disks):
    """A mounted mirror whose first disk has died, and which has been written to since."""
    volume = new_volume(MIRROR, bricks_on_disks([256 * MIB] * 2)).mount()
    write_and_sync(volume.path / "before")
    volume.bricks[0].disk.cut_power()
    write_and_sync(volume.path / "after")
    assert [brick["sole"] for brick in volume.status()["bricks"]] == [False, True]
    return volume


def test_the_survivor_mounts_alone_after_a_power_cut_and_the_other_does_not(survived, scratch):
    volume = survived
    stale, sole = volume.bricks
    sole.disk.cut_power()
    volume.kill()
    volume.clear_dead_mount()
    for brick in volume.bricks:
        brick.disk.restore_power()

    sole.disk.detach()
    assert_refused(volume.mount_in_background(check=False), 1, stale.address, "not sole",
                   sole.address, "recover")
    sole.disk.attach()
    stale.disk.detach()
    assert stale.address in volume.mount_in_background().stderr
    assert (volume.path / "after").read_bytes() == DATA
    write_and_sync(volume.path / "alone")

    stale.disk.attach()
    assert list(verify_once_healed(volume)) == ["after", "alone", "before"]
    assert not any(brick["sole"] for brick in volume.status()["bricks"])


def test_the_dead_disk_is_replaced(survived, local):
    volume = survived
    run(*volume.programs.command("mwfsctl", "replace-brick", volume.path, 1, local))
    volume.bricks[0] = DirectoryBrick(local)
    assert list(verify_once_healed(volume)) == ["after", "before"]


def test_of_two_daemons_only_the_sole_one_mounts_alone(new_remote_volume):
    volume = new_remote_volume(f"{MIRROR},brick-timeout=1s", bricks=2).mount()
    stale, sole = volume.bricks
    stale.kill()
    write_and_sync(volume.path / "file")
    volume.remount()
    wait_for_states(volume, "absent", "in-service")
    volume.unmount()

    sole.stop()
    stale.start()
    options = volume.options
    volume.options += ",timeout=3s"
    assert_refused(volume.mount_in_background(check=False), 1, stale.address, sole.address)
    volume.options = options
    sole.start()
    assert list(verify_once_healed(volume.mount())) == ["file"]
