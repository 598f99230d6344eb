"""Mounts that are killed, frozen or cut off, and what the others see meanwhile."""

import errno
import fcntl
import os
import signal

import pytest

from harness import linux
from harness.sharing import Agent, Team, verify_all, wait_for_health
from harness.support import (KIB, MIB, assert_stays, fails_with, finish, noise, opened,
                             wait_until)
from harness.volume import Programs

CREATE = os.O_RDWR | os.O_CREAT
LEASE_SECONDS = 3
SHORT_LEASE = f"lease-timeout={LEASE_SECONDS}s"
SOON_SEALED = "brick-timeout=1s"  # how long the others wait for a silent mount's turn


# Python's own would try again after EINTR.
def flock(fd, waits=True):
    linux.call("flock", fd, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))


def lockf(fd, waits=True):
    linux.call("lockf", fd, os.F_LOCK if waits else os.F_TLOCK, 0)


each_kind = pytest.mark.parametrize("lock", [flock, lockf], ids=["flock", "fcntl"])


def take(agent, path, lock):
    fd = agent.call(os.open, path, CREATE)
    agent.call(lock, fd)
    return fd


def begin_to_wait(agent, path, lock):
    fd = agent.call(os.open, path, CREATE)
    agent.begin(lock, fd)
    assert_stays(agent.is_waiting, "the second lock waits", seconds=0.1)
    return fd


def is_locked(path, lock):
    with Agent() as agent:
        fd = agent.call(os.open, path, os.O_RDWR)
        try:
            agent.call(lock, fd, waits=False)
        except BlockingIOError:
            return True
        finally:
            agent.call(os.close, fd)
    return False


@each_kind
def test_a_wait_for_a_lock_gives_way_to_a_signal_and_leaves_nothing(new_mounts, lock):
    first, second, third = new_mounts()
    with Agent() as holder, Agent() as waiter:
        held = take(holder, first.path / "file", lock)
        begin_to_wait(waiter, second.path / "file", lock)
        # One that comes before the call does nothing.
        wait_until(lambda: waiter.signal(signal.SIGUSR1) or not waiter.is_waiting(), "EINTR")
        with fails_with(errno.EINTR):
            waiter.finish()
        assert is_locked(third.path / "file", lock)
        holder.call(os.close, held)
        take(holder, third.path / "file", lock)


def test_locks_go_with_a_mount_that_is_killed(new_mounts):
    """Its lease would outlast the test."""
    first, *others = new_mounts(SOON_SEALED)
    with Agent() as holder, Agent() as one, Agent() as other:
        for waiter, mount, lock in zip((one, other), others, (flock, lockf)):
            take(holder, first.path / lock.__name__, lock)
            begin_to_wait(waiter, mount.path / lock.__name__, lock)
        first.kill()
        one.finish()
        other.finish()
        assert is_locked(others[1].path / "flock", flock)
        assert is_locked(others[0].path / "lockf", lockf)
    first.clear_dead_mount()
    assert list(verify_all([first.mount(), *others])) == ["flock", "lockf"]


def test_locks_outlast_restarts_of_the_bricks_but_not_a_frozen_holder(new_hosted_mounts):
    mounts, _ = new_hosted_mounts(SOON_SEALED, first=SHORT_LEASE)
    first, second, third = mounts
    kinds = {"flock": flock, "lockf": lockf}
    with Agent() as old, Agent() as new:
        held = [take(old, first.path / name, lock) for name, lock in kinds.items()]
        for brick in first.bricks:
            brick.kill()
            brick.start()
            assert all(is_locked(second.path / name, lock) for name, lock in kinds.items())
            wait_for_health(mounts)
        for fd in held:
            old.call(os.write, fd, b"old")
            old.call(os.fsync, fd)

        with first.daemon.stopped():
            for name, lock in kinds.items():
                new.call(os.write, take(new, second.path / name, lock), b"new")
            old.begin(os.write, held[0], b"too late")  # the first thing that the mount wakes to
        with fails_with(errno.EIO):
            old.finish()
        with fails_with(errno.EIO):
            old.call(os.write, held[1], b"too late")
        for mount in (first, third):
            assert all(is_locked(mount.path / name, lock) for name, lock in kinds.items())
    assert {(mount.path / name).read_bytes() for mount in mounts for name in kinds} == {b"new"}
    verify_all(mounts)


def write_unheard(agent, mount, hosts, client):
    """Cuts the mount off, and leaves a change to "file" in its window."""
    fd = agent.call(os.open, mount.path / "file", CREATE)
    agent.call(os.write, fd, b"heard")
    agent.call(os.fsync, fd)
    hosts.plug(client, False)
    agent.call(os.write, fd, b" unheard")
    return fd


@pytest.mark.parametrize("slack_seconds", [30, pytest.param(2, marks=pytest.mark.soak)])
def test_a_mount_that_is_cut_off_is_dropped_and_tells_what_it_lost(
        hosts, new_hosted_mounts, capfd, slack_seconds):
    mounts, clients = new_hosted_mounts(SOON_SEALED, first=SHORT_LEASE)
    first, second, _ = mounts
    with Agent() as loser, Agent() as other:
        fd = write_unheard(loser, first, hosts, clients[0])
        other.begin((second.path / "file").read_bytes)
        assert other.finish(LEASE_SECONDS + slack_seconds) == b"heard"
        other.call((second.path / "file").write_bytes, b"another's")

        hosts.plug(clients[0], True)
        for call in ((os.fsync, fd), (os.write, fd, b"more"), (os.pread, fd, 1, 0)):
            with fails_with(errno.EIO):
                loser.call(*call)
    assert (first.path / "file").read_bytes() == b"another's"
    assert "lost" in first.control("sync", check=False).stderr
    (first.path / "later").write_bytes(b"data")
    assert list(verify_all(mounts)) == ["file", "later"]
    log = capfd.readouterr().err
    assert any("lost" in line and "/file" in line for line in log.splitlines()), log


def test_an_append_that_waits_while_a_lone_mount_is_dropped_goes_to_the_new_end(
        hosts, new_brick, new_remote_volume):
    """The file is sparse, so the append must first fetch its map."""
    bricks, client = [new_brick(hosts.add_host()).start() for _ in range(3)], hosts.add_host()
    first = new_remote_volume("lease-timeout=2s", bricks, Programs(prefix=client.command())).mount()
    with opened(first.path / "log", CREATE) as fd:
        os.pwrite(fd, b"first ", MIB)
    first.remount()
    with Agent() as appender:
        fd = appender.call(os.open, first.path / "log", os.O_WRONLY | os.O_APPEND)
        hosts.plug(client, False)
        appender.begin(os.write, fd, b"third")
        programs = Programs(prefix=hosts.add_host().command())
        second = new_remote_volume(SOON_SEALED, bricks, programs).mount()
        with opened(second.path / "log", os.O_WRONLY | os.O_APPEND | os.O_SYNC) as other:
            os.write(other, b"second ")
        hosts.plug(client, True)
        appender.finish()
    assert (second.path / "log").read_bytes()[MIB:] == b"first second third"


def write_in_own_directory(root, number, step):
    with open(root / f"own-{number}/{step}", "wb", buffering=0) as file:
        file.write(noise(20 * KIB, step))
        os.fsync(file.fileno())


def assert_wrote_in_own_directories(root, results):
    for number, steps in enumerate(results):
        found = {path.name: path.read_bytes() for path in (root / f"own-{number}").iterdir()}
        assert found == {str(step): noise(20 * KIB, step) for step in range(len(steps))}


def make_own_directories(mounts):
    for number, mount in enumerate(mounts):
        (mount.path / f"own-{number}").mkdir()


def test_a_mount_that_is_cut_off_holds_up_only_what_it_had(hosts, new_hosted_mounts):
    """It is back within its lease, and so loses nothing."""
    mounts, clients = new_hosted_mounts(SOON_SEALED)
    first, *others = mounts
    make_own_directories(others)
    (first.path / "file").touch()
    with Agent() as writer, Agent() as reader, Team(others, write_in_own_directory) as team:
        team.wait_for_steps(2)
        fd = write_unheard(writer, first, hosts, clients[0])
        reader.begin((others[0].path / "file").read_bytes)
        team.wait_for_steps(5)
        results = team.finish()
        assert reader.is_waiting()

        hosts.plug(clients[0], True)
        assert reader.finish() == b"heard unheard"
        writer.call(os.fsync, fd)
    assert_wrote_in_own_directories(first.path, results)
    verify_all(mounts)


def test_one_mount_replaces_a_brick_while_the_others_write(new_mounts, new_brick):
    first, *others = mounts = new_mounts()
    new = new_brick().start()
    make_own_directories(others)
    with Team(others, write_in_own_directory) as team:
        team.wait_for_steps(3)
        finish(first.programs.start("mwfsctl", "replace-brick", first.path, 2, new.address))
        team.wait_for_steps(3)
        results = team.finish()
    first.bricks[1].stop()
    for mount in mounts:
        mount.bricks = [first.bricks[0], new, first.bricks[2]]
        assert [brick["address"] for brick in mount.status()["bricks"]] == [
            brick.address for brick in mount.bricks]
    assert_wrote_in_own_directories(first.path, results)
    verify_all(mounts)


def test_status_lists_the_mounts(new_mounts):
    def listed(mount):
        return sorted(entry["pid"] for entry in mount.status()["mounts"])

    def wait_until_all_list(mounts):
        expected = sorted(mount.daemon.pid for mount in mounts)
        wait_until(lambda: all(listed(mount) == expected for mount in mounts), "the list")

    mounts = new_mounts()
    wait_until_all_list(mounts)
    for_people = mounts[0].control("status").stdout
    assert all(str(mount.path) in for_people for mount in mounts)
    mounts.pop(0).unmount()
    wait_until_all_list(mounts)


def fsync_anew(path):
    with opened(path, os.O_RDONLY) as fd:
        os.fsync(fd)


def test_a_loss_fails_the_next_fsync_of_its_file_and_the_next_sync(hosts, new_hosted_mounts):
    (first, second, _), clients = new_hosted_mounts(SOON_SEALED, first=SHORT_LEASE)
    with Agent() as loser:
        loser.call(os.close, write_unheard(loser, first, hosts, clients[0]))
    assert (second.path / "file").read_bytes() == b"heard"
    hosts.plug(clients[0], True)
    for path in (first.path / "file", first.path):
        with fails_with(errno.EIO):
            fsync_anew(path)
        fsync_anew(path)


def test_fsync_covers_what_another_mount_wrote(new_mounts):
    first, second, _ = new_mounts()
    (first.path / "file").touch()
    with opened(second.path / "file", os.O_RDONLY) as fd, Agent() as syncer:
        with opened(first.path / "file", os.O_WRONLY) as writer:
            os.write(writer, b"data")
        with first.daemon.stopped():
            syncer.begin(os.fsync, fd)
            assert_stays(syncer.is_waiting, "fsync waits for the writer", seconds=0.3)
        syncer.finish()
