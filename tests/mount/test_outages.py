"""Bricks that stop, hang or fail cost a wait, or an error that is true."""

import os
import signal
import time

import pytest

from harness.child import Child, shared_number
from harness.disk import frozen
from harness.load import Writer
from harness.remote import (states, stopped, verify_once_healed, wait_for_all_links,
                            wait_for_states)
from harness.support import (KIB, MIB, assert_stays, finish, fsync_path, noise, opened, start,
                             wait_until)

DATA = noise(2 * MIB)
ALL_SERVE = ["in-service"] * 3


def all_but(index, state):
    return [*ALL_SERVE[:index], state, *ALL_SERVE[index + 1:]]


class SteadyWriter(Child):
    """Writes and syncs until it is told to end. Its result is its pauses of over a second."""

    def __init__(self, path):
        self._writes, self._must_end = shared_number(), shared_number()
        super().__init__(self._write, path)

    def _write(self, path):
        pauses = []
        with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
            while not self._must_end.value:
                began, number = time.monotonic(), self._writes.value
                os.pwrite(fd, DATA[:128 * KIB], number % 64 * 128 * KIB)
                if number % 16 == 15:
                    os.fsync(fd)
                if (took := time.monotonic() - began) > 1:
                    pauses.append(round(took, 2))
                self._writes.value += 1
        return pauses

    def wait_for_writes(self, count=48):
        goal = self._writes.value + count
        wait_until(lambda: self._writes.value >= goal or not self.running(), "the writer")

    def end(self):
        self._must_end.value = 1
        return self.result()


def test_a_copy_waits_for_stopped_bricks_and_fails_only_after_the_timeout(new_remote_volume, local,
                                                                          capfd):
    volume = new_remote_volume("brick-timeout=1s,timeout=4s").mount()
    (local / "source").write_bytes(DATA)

    def copy_while_stopped(name):
        (volume.path / name).touch()
        volume.sync()
        for brick in volume.bricks:
            brick.stop()
        copying = start("dd", f"if={local}/source", f"of={volume.path}/{name}", "bs=64K",
                        "conv=fsync")
        volume.wait_for_waiting_calls()
        return copying

    def start_bricks():
        for brick in volume.bricks:
            brick.start()

    copying = copy_while_stopped("in-time")
    assert "wait" in volume.control("status", check=False).stdout
    start_bricks()
    finish(copying)
    result = finish(copy_while_stopped("too-late"), check=False)
    assert result.returncode == 1 and "Input/output error" in result.stderr
    assert "changes are waiting for bricks" in capfd.readouterr().err
    start_bricks()
    verify_once_healed(volume)
    assert (volume.path / "in-time").read_bytes() == DATA
    assert DATA.startswith((volume.path / "too-late").read_bytes())


@pytest.mark.needs_root
@pytest.mark.needs_tools("strace")
def test_a_brick_whose_sync_fails_once_is_not_counted_and_leaves_service(new_remote_volume):
    volume = wait_for_all_links(new_remote_volume("confirms=3").mount())
    sick = volume.bricks[1]
    (volume.path / "file").touch()
    volume.sync()
    tracer = start("strace", "-f", "-p", sick.daemon.pid, "-o", os.devnull, "-e", "trace=fdatasync",
                   "-e", "inject=fdatasync:error=EIO:when=1")
    assert "attached" in tracer.stderr.readline()
    writer = Writer(volume.path / "file", DATA[:4 * KIB])
    wait_for_states(volume, *all_but(1, "failed"))
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()
    assert_stays(lambda: writer.running() and states(volume)[1] == "failed", "the fsync waits", 1)
    assert "Input/output error" in volume.status()["bricks"][1]["reason"]
    sick.kill()
    sick.start()
    writer.result()
    assert verify_once_healed(volume)["file"]["size"] == 4 * KIB


@pytest.mark.parametrize("freeze, state", [(stopped, "absent"), (frozen, "stalled")],
                         ids=["process", "disk"])
def test_a_writer_goes_on_while_each_brick_in_turn_is_frozen(new_remote_volume, new_brick,
                                                             bricks_on_disks, freeze, state):
    bricks = [new_brick(disk=brick.disk).start() for brick in bricks_on_disks()]
    volume = wait_for_all_links(new_remote_volume("brick-timeout=1s", bricks).mount())
    for index, brick in enumerate(bricks):
        writer = SteadyWriter(volume.path / "file")
        with freeze([brick]):
            wait_for_states(volume, *all_but(index, state))
            writer.wait_for_writes()
            writer.end()
        volume.control("status", "--wait")
    volume.verify()


def test_open_files_outlast_two_bricks_that_stay_away_for_three_timeouts(new_remote_volume):
    volume = new_remote_volume("brick-timeout=500ms").mount()
    writer = SteadyWriter(volume.path / "file")
    writer.wait_for_writes()
    for brick in volume.bricks[:2]:
        brick.stop()
    assert_stays(writer.running, "the writer waits", seconds=1.5)
    for brick in volume.bricks[:2]:
        brick.start()
    writer.wait_for_writes()
    writer.end()
    verify_once_healed(volume)


def test_readers_can_be_ended_while_all_bricks_are_frozen(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s,timeout=0").mount()
    paths = [volume.path / str(number) for number in range(30)]
    for path in paths:
        path.write_bytes(DATA[:100 * KIB])
    volume.remount()
    # These get as far as reading; the others wait for their names.
    for path in paths[::2]:
        path.stat()
    with stopped(volume.bricks):
        readers = [start("timeout", "2", "cat", path) for path in paths]
        volume.wait_for_waiting_calls()
        assert [finish(reader, check=False).returncode for reader in readers] == [124] * 30
        wait_for_states(volume, *["absent"] * 3)
    assert all(path.read_bytes() == DATA[:100 * KIB] for path in paths)


def pauses_at_pulled_cables(new_hosted_volume, hosts, options, indexes):
    volume, _, servers = new_hosted_volume(options)
    volume.mount()
    pauses = []
    for index in indexes:
        writer = SteadyWriter(wait_for_all_links(volume).path / "file")
        writer.wait_for_writes()
        hosts.plug(servers[index], False)
        wait_for_states(volume, *all_but(index, "absent"))
        writer.wait_for_writes(400)
        hosts.plug(servers[index], True)
        volume.control("status", "--wait")
        pauses.append(writer.end())
    fsync_path(volume.path)
    verify_once_healed(volume)
    return pauses


def test_a_pulled_cable_gives_a_writer_no_error(new_hosted_volume, hosts):
    assert len(pauses_at_pulled_cables(new_hosted_volume, hosts, "brick-timeout=1s", [0])) == 1


@pytest.mark.soak
@pytest.mark.parametrize("plan", ["multi-write=3", "multi-write=1", "multi-write=0"])
def test_a_pulled_cable_costs_one_short_pause(new_hosted_volume, hosts, plan, figure):
    pauses = pauses_at_pulled_cables(new_hosted_volume, hosts, f"brick-timeout=3s,{plan}", range(3))
    figure(f"pauses in seconds, for each of three cables: {pauses}")
    assert all(len(each) <= 1 and sum(each) <= 4 for each in pauses)
