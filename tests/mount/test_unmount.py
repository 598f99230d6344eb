"""However a mount is ended, its daemon drains first."""

import contextlib
import os
import signal

import pytest

from harness.disk import frozen
from harness.support import MIB, assert_stays, finish, noise, start

DATA = noise(12 * MIB)


@pytest.fixture
def volume(new_volume, bricks_on_disks):
    """Its window takes all of DATA while the bricks are frozen."""
    volume = new_volume("confirms=2,window=16M", bricks_on_disks())
    volume.mount_in_background()
    os.listdir(volume.path)
    return volume


ENDINGS = {
    "SIGTERM": lambda volume: volume.daemon.signal(signal.SIGTERM),
    "SIGINT": lambda volume: volume.daemon.signal(signal.SIGINT),
    "umount": lambda volume: start("umount", volume.path),
    "fusermount3": lambda volume: start("fusermount3", "-u", volume.path),
    "mwfsctl": lambda volume: volume.programs.start("mwfsctl", "unmount", volume.path),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_copied_to_slow_bricks_is_whole_after(volume, ending):
    with frozen(volume.bricks):
        (volume.path / "file").write_bytes(DATA)
        assert volume.status()["pending_bytes"] >= len(DATA)
        command = ENDINGS[ending](volume)
        assert_stays(volume.daemon.running, "the daemon waits for its bricks")
        if ending == "mwfsctl":
            assert command.poll() is None
    if command:
        finish(command)
    assert volume.daemon.wait() == 0
    assert not volume.is_mounted()
    for brick in volume.bricks:
        assert (brick.path / "file").read_bytes() == DATA
    volume.mount()
    assert (volume.path / "file").read_bytes() == DATA


def test_a_mount_that_follows_an_unmount_waits_for_the_drain(volume):
    draining = volume.daemon
    with frozen(volume.bricks):
        (volume.path / "file").write_bytes(DATA)
        volume.programs.run("fusermount3", "-u", volume.path)
        mounting = volume.start_mounting()
        assert_stays(lambda: mounting.poll() is None, "the new mount waits", seconds=1)
    volume.finish_mounting(mounting)
    assert draining.wait() == 0
    assert (volume.path / "file").read_bytes() == DATA


def test_mounts_and_unmounts_follow_each_other_with_no_pause(new_volume):
    volume, daemons = new_volume(), []
    for number in range(5):
        volume.mount_in_background()
        daemons.append(volume.daemon)
        assert len(os.listdir(volume.path)) == number
        (volume.path / str(number)).write_bytes(DATA[:2 * MIB])
        volume.programs.run("fusermount3", "-u", volume.path)
    assert [daemon.wait() for daemon in daemons] == [0] * 5


def test_sigterm_ends_a_mount_that_is_in_use(new_volume):
    volume = new_volume().mount()
    fd = os.open(volume.path / "file", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"answered")
    volume.daemon.signal(signal.SIGTERM)
    assert volume.daemon.wait() == 0 and not volume.is_mounted()
    with pytest.raises(OSError):
        os.write(fd, b"too late")
    with contextlib.suppress(OSError):
        os.close(fd)
    assert (volume.mount().path / "file").read_bytes() == b"answered"
