"""flock and fcntl locks between the processes of one mount."""

import errno
import fcntl
import os
import signal

import pytest

from harness.child import Child, shared_number
from harness.oracle import like_local
from harness.support import assert_stays, opened, wait_until

CREATE = os.O_RDWR | os.O_CREAT
each_kind = pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=["flock", "fcntl"])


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
