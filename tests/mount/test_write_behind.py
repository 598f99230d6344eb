"""The window, blocks and commits, as a program and `mwfsctl status` see them."""

import os

import pytest

from harness.child import Child, shared_number
from harness.disk import frozen
from harness.support import (KIB, MIB, PAGE, assert_stays, fsync_path, noise, opened,
                             read_uncached, wait_until)

CREATE = os.O_WRONLY | os.O_CREAT


@pytest.mark.parametrize("window", [0, 64 * KIB, MIB])
def test_a_writer_stops_at_the_window_while_the_bricks_are_frozen(new_volume, bricks_on_disks,
                                                                  window):
    volume = new_volume(f"confirms=2,window={window}", bricks_on_disks()).mount()
    data, answered = noise(3 * MIB), shared_number()

    def write():
        with opened(volume.path / "file", os.O_WRONLY) as fd:
            while answered.value < len(data):
                answered.value += os.write(fd, data[answered.value:answered.value + PAGE])

    (volume.path / "file").touch()
    volume.sync()
    with frozen(volume.bricks):
        writer = Child(write)
        volume.wait_for_waiting_calls()
        stopped_at = answered.value
        assert_stays(lambda: answered.value == stopped_at, "the writer has stopped")
        status = volume.status()
        assert 0.8 * window <= stopped_at <= status["pending_bytes"] <= window
        assert status["stream"]["confirmed"] < status["stream"]["sent"]
    writer.result()
    volume.verify()
    assert (volume.path / "file").read_bytes() == data


def test_changes_of_names_are_answered_from_memory(new_volume, bricks_on_disks):
    volume = new_volume(bricks=bricks_on_disks()).mount()
    directory = volume.path / "directory"

    def change():
        for name in "abc":
            (directory / name).write_bytes(name.encode())
        (directory / "inner").mkdir()
        os.rename(directory / "a", directory / "inner/a")
        os.unlink(directory / "b")
        os.chmod(directory / "c", 0o600)
        return sorted(os.listdir(directory)), read_uncached(directory / "inner/a")

    directory.mkdir()
    volume.sync()
    with frozen(volume.bricks):
        assert Child(change).result(seconds=20) == (["c", "inner"], b"a")
    volume.verify()


@pytest.mark.parametrize("options", ["close-wait=on", "flush-behind=off"])
def test_close_waits_for_confirmation(new_volume, bricks_on_disks, options):
    volume = new_volume(f"confirms=2,{options}", bricks_on_disks()).mount()
    written = shared_number()

    def write_and_close():
        with opened(volume.path / "file", CREATE) as fd:
            written.value = os.write(fd, b"data")

    with frozen(volume.bricks):
        writer = Child(write_and_close)
        wait_until(lambda: written.value, "the write")
        volume.wait_for_waiting_calls()
        assert writer.running()
    writer.result()


def test_one_frozen_brick_holds_up_only_those_who_need_all_three(new_volume, bricks_on_disks):
    volume = new_volume("confirms=3,window=0,brick-timeout=60s", bricks_on_disks()).mount()
    with frozen(volume.bricks[2:]):
        writer = Child((volume.path / "file").touch)
        volume.wait_for_waiting_calls()
        assert_stays(writer.running, "two bricks do not confirm for three")
    writer.result()
    volume.options = "confirms=2,window=0,multi-write=0"
    volume.remount()
    volume.sync()
    with frozen(volume.bricks[2:]):
        (volume.path / "file").write_bytes(noise(MIB))
        fsync_path(volume.path / "file")
    volume.verify()


@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR], ids=["O_WRONLY", "O_RDWR"])
def test_a_small_write_costs_one_request(volume, access):
    with opened(volume.path / "file", access | os.O_CREAT) as fd:
        os.write(fd, bytes(128))
        with volume.counting() as rises:
            for _ in range(1000):
                os.write(fd, bytes(128))
    assert rises["fuse_writes"] == 1000
    # Besides, each run of mwfsctl closes our descriptor and may look at the mount point.
    assert rises["fuse_requests"] <= 1010


def test_a_change_is_committed_and_released_though_nobody_asks(volume):
    def settled():
        status = volume.status()
        stream = status["stream"]
        return (status["pending_bytes"] == status["buffered_bytes"] == 0
                and sent < stream["sent"] == stream["committed"] == stream["released"])

    sent = volume.status()["stream"]["sent"]
    (volume.path / "file").write_bytes(noise(MIB))
    wait_until(settled, "the stream to settle")
    assert volume.status()["counters"]["blocks_resent"] == 0


def test_fsyncs_that_wait_together_share_disk_syncs(new_volume, bricks_on_disks):
    volume = new_volume(bricks=bricks_on_disks()).mount()

    def write_and_sync(name):
        with opened(volume.path / name, CREATE) as fd:
            os.write(fd, b"data")
            os.fsync(fd)

    os.listdir(volume.path)
    with frozen(volume.bricks):
        children = [Child(write_and_sync, str(number)) for number in range(32)]
        volume.wait_for_waiting_calls(32)
        before = [brick.disk.flushes() for brick in volume.bricks]
    for child in children:
        child.result()
    flushes = [brick.disk.flushes() - count for brick, count in zip(volume.bricks, before)]
    assert 0 < max(flushes) < 32


def test_a_write_larger_than_the_commit_buffer_goes_through(new_volume):
    volume = new_volume("confirms=2,block-size=16K,commit-buffer=64K").mount()
    with opened(volume.path / "file", CREATE) as fd:
        assert os.write(fd, noise(3 * MIB)) == 3 * MIB
    volume.verify()
    assert (volume.path / "file").read_bytes() == noise(3 * MIB)
