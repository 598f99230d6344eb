"""Mounts of remote bricks that follow each other, or start together."""

import errno
import os

from harness.load import Writer
from harness.remote import stopped, verify_once_healed
from harness.support import KIB, MIB, assert_stays, fails_with, noise

DATA = noise(12 * MIB)


def test_a_killed_mount_is_followed_at_once_and_keeps_what_was_confirmed(new_remote_volume):
    """Waiting for either time-out would outlast the test."""
    volume = new_remote_volume("window=0,lease-timeout=10min").mount()
    for name in "ab":
        writer = Writer(volume.path / name, DATA, KIB)
        writer.wait_for_bytes(200 * KIB)
        volume.kill()
        with fails_with(errno.ENOTCONN, errno.ECONNABORTED):
            writer.result()
        volume.clear_dead_mount()
        volume.mount()
        found = (volume.path / name).read_bytes()
        assert len(found) >= writer.answered and found == DATA[:len(found)]
    volume.verify()


def test_a_second_mount_is_let_in_and_named(new_remote_volume):
    first = new_remote_volume().mount()
    second = new_remote_volume(bricks=first.bricks[::-1]).mount()
    (first.path / "file").write_bytes(b"data")
    assert (second.path / "file").read_bytes() == b"data"
    description = f"process {second.daemon.pid} on {os.uname().nodename}, mounted at {second.path}"
    assert description in first.control("status", "--wait").stdout
    assert any(description in line for line in first.bricks[0].log_lines())
    second.unmount()
    assert list(first.verify()) == ["file"]


def test_mounts_made_at_once_get_one_volume(new_remote_volume):
    first = new_remote_volume()
    volumes = [first, new_remote_volume(bricks=first.bricks[::-1]),
               new_remote_volume(bricks=first.bricks[1:] + first.bricks[:1])]
    for name in ("a new volume", "an existing one"):
        commands = [volume.start_mounting() for volume in volumes]
        for volume, command in zip(volumes, commands):
            volume.finish_mounting(command)
        (first.path / name).touch()
        for volume in volumes[1:]:
            assert (volume.path / name).exists()
            volume.unmount()
        verify_once_healed(first)
        first.unmount()


def test_a_mount_that_follows_an_unmount_waits_for_the_drain(new_remote_volume):
    volume = new_remote_volume("window=16M").mount()
    draining = volume.daemon
    os.listdir(volume.path)
    with stopped(volume.bricks):
        (volume.path / "file").write_bytes(DATA)
        volume.programs.run("fusermount3", "-u", volume.path)
        mounting = volume.start_mounting()
        assert_stays(lambda: mounting.poll() is None, "the new mount waits")
    volume.finish_mounting(mounting)
    assert draining.wait() == 0
    assert (volume.path / "file").read_bytes() == DATA


def test_mounts_and_unmounts_follow_each_other_with_no_pause(new_remote_volume):
    volume, daemons = new_remote_volume(), []
    for number in range(4):
        volume.mount_in_background()
        daemons.append(volume.daemon)
        assert len(os.listdir(volume.path)) == number
        (volume.path / str(number)).write_bytes(DATA[:2 * MIB])
        volume.programs.run("fusermount3", "-u", volume.path)
    assert [daemon.wait() for daemon in daemons] == [0] * 4


def test_a_mount_waits_for_bricks_that_start_late(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    (volume.path / "file").write_bytes(b"data")
    volume.unmount()
    for brick in volume.bricks[1:]:
        brick.stop()
    mounting = volume.start_mounting()
    assert_stays(lambda: mounting.poll() is None, "one brick is no majority")
    for brick in volume.bricks[1:]:
        brick.start()
    volume.finish_mounting(mounting)
    assert list(verify_once_healed(volume)) == ["file"]
