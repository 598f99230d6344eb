"""Bricks that freeze, die and return while a mount uses them."""

import mmap
import os
import signal

import pytest

from harness import tree
from harness.child import Child
from harness.load import Writer, make_tree
from harness.remote import (is_sanitized, states, stopped, verify_once_healed,
                            wait_for_all_links, wait_for_states)
from harness.support import (KIB, MIB, PAGE, assert_stays, finish, fsync_path, noise, opened,
                             wait_until)

DATA = noise(16 * MIB)
FIRST_IS_BEST = "map=234"


@pytest.mark.parametrize("window", [0, MIB])
def test_a_writer_stops_at_the_window_while_all_bricks_are_frozen(new_remote_volume, window):
    volume = new_remote_volume(f"window={window}").mount()
    (volume.path / "file").touch()
    volume.sync()
    with stopped(volume.bricks):
        writer = Writer(volume.path / "file", DATA[:2 * MIB], PAGE)
        volume.wait_for_waiting_calls()
        stopped_at = writer.answered
        assert_stays(lambda: writer.answered == stopped_at, "the writer has stopped")
        assert 0.8 * window <= stopped_at <= volume.status()["pending_bytes"] <= window
    writer.result()
    volume.verify()
    assert (volume.path / "file").read_bytes() == DATA[:2 * MIB]


def test_a_writer_outlasts_bricks_that_are_all_frozen_past_their_timeout(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    (volume.path / "file").touch()
    with stopped(volume.bricks):
        writer = Writer(volume.path / "file", DATA[:4 * MIB])
        wait_until(lambda: not volume.status()["healthy"], "status to tell")
        assert writer.answered <= MIB
    writer.result()
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA[:4 * MIB]


def test_with_two_entries_killing_one_causes_no_pause(new_remote_volume):
    """A pause would last the brick-timeout, which is far longer than the test may."""
    volume = new_remote_volume(f"redundancy=2,commit-buffer=4M,{FIRST_IS_BEST}").mount()
    writer = Writer(wait_for_all_links(volume).path / "file", DATA, 16 * KIB)
    writer.wait_for_bytes(MIB)
    volume.bricks[0].kill()
    writer.result()
    volume.bricks[0].start()
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA


def test_with_two_entries_a_silent_one_causes_no_pause(new_remote_volume):
    """The routes 3→4 and 4→3 confirm and commit by themselves."""
    volume = new_remote_volume("multi-write=2,redundancy=2,window=0,map=2345", bricks=4).mount()
    (wait_for_all_links(volume).path / "file").touch()
    volume.sync()
    with stopped(volume.bricks[:1]):
        Writer(volume.path / "file", DATA[:2 * MIB]).result()
    assert verify_once_healed(volume)["file"]["size"] == 2 * MIB


@pytest.mark.parametrize("fault", ["killed", "frozen", "absent-at-mount"])
def test_a_brick_that_returns_catches_up_with_no_remount(new_remote_volume, fault):
    """It misses more than the mount keeps, so what it lacks must come from a peer's journal."""
    volume = new_remote_volume(f"brick-timeout=1s,commit-buffer=2M,{FIRST_IS_BEST}").mount()
    away = volume.bricks[0]
    make_tree(volume.path / "before")
    away.daemon.signal(signal.SIGSTOP if fault == "frozen" else signal.SIGKILL)
    if fault == "absent-at-mount":
        volume.remount()
    (volume.path / "before").rename(volume.path / "renamed")
    make_tree(volume.path / "meanwhile", seed=1)
    (volume.path / "file").write_bytes(DATA[:6 * MIB])
    wait_for_states(volume, "absent", "in-service", "in-service")
    volume.sync()
    for_people = volume.control("status", check=False)
    assert for_people.returncode == 1 and "absent" in for_people.stdout

    waiting = volume.programs.start("mwfsctl", "status", "--wait", volume.path)
    assert_stays(lambda: waiting.poll() is None, "status waits for the brick", seconds=0.1)
    if fault == "frozen":
        away.daemon.signal(signal.SIGCONT)
    else:
        away.daemon.wait()
        away.start()
    make_tree(volume.path / "while-it-returns", seed=2)
    finish(waiting)
    verify_once_healed(volume)


def test_open_files_see_no_error_while_the_bricks_restart(new_remote_volume):
    volume = new_remote_volume().mount()
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        for number, bricks in enumerate([*zip(volume.bricks), volume.bricks[:2]]):
            for brick in bricks:
                brick.stop()
            os.write(fd, DATA[number * 500 * KIB:][:500 * KIB])
            for brick in bricks:
                brick.start()
            os.fsync(fd)
            volume.control("status", "--wait")
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA[:2000 * KIB]


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_reads_fail_over_from_the_best_brick(new_remote_volume, fault):
    timeout = "brick-timeout=1s," if fault == "frozen" else ""
    volume = new_remote_volume(timeout + FIRST_IS_BEST).mount()
    make_tree(volume.path)
    expected = verify_once_healed(volume)
    volume.remount()
    best = volume.bricks[0]
    with stopped([best]):
        reader = Child(tree.snapshot, volume.path)
        if fault == "killed":
            volume.wait_for_waiting_calls()
            best.kill()
        found = reader.result()
    tree.assert_same(found, expected, tree.EVERYTHING, "from the other bricks")


def test_a_bricks_memory_is_bounded_while_its_peer_is_frozen(new_remote_volume):
    """The peer stays in the routes for as long as the large commit buffer lasts."""
    if is_sanitized():
        pytest.skip("ASan keeps freed memory")
    volume = new_remote_volume(f"multi-write=1,chain=off,commit-buffer=256M,{FIRST_IS_BEST}")
    wait_for_all_links(volume.mount())
    *working, frozen = volume.bricks
    with stopped([frozen]), opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        for _ in range(320 * MIB // len(DATA)):
            assert os.pwrite(fd, DATA, 0) == len(DATA)
        fsync_path(volume.path / "file")
        assert max(brick.daemon.peak_memory_bytes() for brick in working) < 192 * MIB
        assert states(volume)[:2] == ["in-service"] * 2
        frozen.kill()


def test_a_brick_that_no_peer_can_reach_catches_up_through_the_mount(new_remote_volume, new_brick,
                                                                     key, scratch):
    flags = ["--key", key, "--advertise", f"unix:{scratch}/nobody-listens"]
    bricks = [new_brick(flags=flags).start() for _ in range(3)]
    volume = new_remote_volume("brick-timeout=1s,commit-buffer=2M", bricks).mount()
    bricks[2].kill()
    (volume.path / "file").write_bytes(DATA[:6 * MIB])
    volume.sync()
    bricks[2].start()
    assert verify_once_healed(volume)["file"]["size"] == 6 * MIB


def test_many_reads_at_once_lose_no_answer(new_remote_volume, new_brick):
    """A lost answer is asked for again after brick-timeout, which is longer than the test may."""
    volume = new_remote_volume("confirms=1", [new_brick("unix").start()]).mount()
    (volume.path / "file").write_bytes(DATA)
    volume.remount()
    os.stat(volume.path / "file")

    def reads_well(offset):
        with opened(volume.path / "file", os.O_RDONLY | os.O_DIRECT) as fd:
            into = mmap.mmap(-1, MIB)
            return os.preadv(fd, [into], offset) == MIB and into[:] == DATA[offset:][:MIB]

    with stopped(volume.bricks):
        readers = [Child(reads_well, number % 16 * MIB) for number in range(64)]
        volume.wait_for_waiting_calls(64)
    with volume.daemon.stopped():
        assert_stays(lambda: all(reader.running() for reader in readers), "answers queue up")
    assert all(reader.result() for reader in readers)
