"""flock and fcntl locks between the processes of one mount, and of two."""

import errno
import fcntl
import os
import signal
import struct

import pytest

from harness import linux
from harness.child import Child, shared_number
from harness.oracle import like_local
from harness.support import assert_stays, fails_with, opened, wait_until

CREATE = os.O_RDWR | os.O_CREAT
each_kind = pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=["flock", "fcntl"])


def flock_struct(type_, start=0, length=0):
    return struct.pack("hhqqi4x", type_, os.SEEK_SET, start, length, 0)


def lock_in_the_way(path):
    """Its type, start, length and pid, as another process is told."""
    def ask():
        with opened(path, os.O_RDWR) as fd:
            found = fcntl.fcntl(fd, fcntl.F_GETLK, flock_struct(fcntl.F_WRLCK))
        type_, _, *rest = struct.unpack("hhqqi4x", found)
        return type_, *rest

    return Child(ask).result()


def another_process_can(path, lock, mode, *byte_range):
    def attempt():
        with opened(path, os.O_RDWR) as fd:
            try:
                lock(fd, mode | fcntl.LOCK_NB, *byte_range)
            except OSError as error:
                assert error.errno in (errno.EAGAIN, errno.EACCES)
                return False
        return True

    return Child(attempt).result()


@each_kind
@like_local
def test_locks_are_shared_or_exclusive(root, lock):
    file = root / "file"
    with opened(file, CREATE) as fd:
        for held, allowed in ((fcntl.LOCK_SH, [True, False]), (fcntl.LOCK_EX, [False, False]),
                              (fcntl.LOCK_UN, [True, True])):
            lock(fd, held)
            assert [another_process_can(file, lock, mode)
                    for mode in (fcntl.LOCK_SH, fcntl.LOCK_EX)] == allowed


@like_local
def test_a_range_lock_covers_its_range_and_goes_with_any_close(root):
    file = root / "file"
    with opened(file, CREATE) as fd:
        fcntl.lockf(fd, fcntl.LOCK_EX, 10, 100)
        assert not another_process_can(file, fcntl.lockf, fcntl.LOCK_EX, 1, 109)
        assert another_process_can(file, fcntl.lockf, fcntl.LOCK_EX, 1, 110)
        os.close(os.open(file, os.O_RDONLY))
        assert another_process_can(file, fcntl.lockf, fcntl.LOCK_EX, 1, 109)


@each_kind
@like_local
def test_a_waiter_gets_the_lock_of_a_killed_holder(root, lock):
    takers = shared_number()

    def take(then):
        lock(os.open(root / "file", CREATE), fcntl.LOCK_EX)
        takers.value += 1
        then()

    holder = Child(take, signal.pause)
    wait_until(lambda: takers.value == 1, "the first lock")
    waiter = Child(take, lambda: None)
    assert_stays(lambda: takers.value == 1, "the second lock waits", seconds=0.1)
    holder.signal(signal.SIGKILL)
    holder.wait()
    waiter.result()
    assert takers.value == 2


@like_local
def test_a_lock_in_the_way_is_described(root):
    file = root / "file"
    with opened(file, CREATE) as fd:
        assert lock_in_the_way(file)[0] == fcntl.F_UNLCK
        fcntl.lockf(fd, fcntl.LOCK_SH, 0, 100)
        assert lock_in_the_way(file) == (fcntl.F_RDLCK, 100, 0, os.getpid())
        fcntl.lockf(fd, fcntl.LOCK_UN, 0, 110)
        assert lock_in_the_way(file) == (fcntl.F_RDLCK, 100, 10, os.getpid())


@like_local
def test_locks_go_with_the_last_close_however_the_file_was_opened(root):
    def lock_description(fd, mode):
        type_ = fcntl.F_RDLCK if mode == fcntl.LOCK_SH else fcntl.F_WRLCK
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, flock_struct(type_))

    file = root / "file"
    file.touch()
    for take, lock in ((fcntl.flock, fcntl.flock), (fcntl.lockf, fcntl.lockf),
                       (lock_description, fcntl.lockf)):
        for access, mode in ((os.O_RDONLY, fcntl.LOCK_SH), (os.O_WRONLY, fcntl.LOCK_EX),
                             (os.O_RDWR, fcntl.LOCK_EX)):
            with opened(file, access) as fd:
                take(fd, mode)
                assert not another_process_can(file, lock, fcntl.LOCK_EX)
            assert another_process_can(file, lock, fcntl.LOCK_EX)


@like_local
def test_two_holders_of_a_shared_flock_can_both_upgrade(root):
    holders = [shared_number(), shared_number()]

    def upgrade(holds):
        with opened(root / "file", CREATE) as fd:
            fcntl.flock(fd, fcntl.LOCK_SH)
            holds.value = 1
            wait_until(lambda: all(each.value for each in holders), "both shared locks")
            fcntl.flock(fd, fcntl.LOCK_EX)

    for child in [Child(upgrade, holds) for holds in holders]:
        child.result(10)


@each_kind
def test_a_signal_ends_the_wait_for_a_lock(volume, lock):
    def wait():
        fd = os.open(volume.path / "file", os.O_RDWR)
        if lock is fcntl.flock:
            linux.call("flock", fd, fcntl.LOCK_EX)
        else:
            linux.call("fcntl", fd, fcntl.F_SETLKW, flock_struct(fcntl.F_WRLCK))

    with opened(volume.path / "file", CREATE) as fd:
        lock(fd, fcntl.LOCK_EX)
        waiter = Child(wait)
        volume.wait_for_waiting_calls()
        waiter.signal(signal.SIGUSR1)
        with fails_with(errno.EINTR):
            waiter.result(10)


def test_locks_that_were_taken_alone_hold_against_a_second_mount(new_remote_volume):
    first = new_remote_volume().mount()
    with opened(first.path / "file", CREATE) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        fcntl.lockf(fd, fcntl.LOCK_EX, 10, 100)
        file = new_remote_volume(bricks=first.bricks).mount().path / "file"
        assert lock_in_the_way(file) == (fcntl.F_WRLCK, 100, 10, 0)
        for lock in (fcntl.flock, fcntl.lockf):
            assert not another_process_can(file, lock, fcntl.LOCK_SH)
            waiter = Child(lambda: lock(os.open(file, os.O_RDWR), fcntl.LOCK_EX))
            assert_stays(waiter.running, "the second lock waits", seconds=0.1)
            lock(fd, fcntl.LOCK_UN)
            waiter.result(10)
