"""Waiting, running programs, and other small things that most tests use."""

import contextlib
import os
import random
import subprocess
import time

import pytest

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
PAGE = 4 * KIB
NOBODY = 65534


def unavailable(reason):
    """The machine cannot run this test. That is a failure where nobody would see a skip."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.003)
    return result


def assert_stays(condition, what, seconds=0.3):
    """For what must not happen, there is no event to wait for. A slow machine cannot fail this."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"expected that {what}"
        time.sleep(0.01)


def start(*command, **options):
    return subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, text=True, errors="backslashreplace", **options)


def finish(process, check=True):
    stdout, stderr = process.communicate()
    if check:
        assert process.returncode == 0, f"{process.args}: {process.returncode}\n{stdout}{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(*command, check=True, **options):
    return finish(start(*command, **options), check)


def assert_refused(result, status, *words):
    """The program ended with `status` and one line, which holds each of `words`."""
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert result.stderr.count("\n") == 1 and result.stderr.endswith("\n"), result.stderr
    for word in words:
        assert str(word) in result.stderr


@contextlib.contextmanager
def fails_with(*numbers):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno in numbers, caught.value


@contextlib.contextmanager
def opened(path, flags, mode=0o644, **options):
    fd = os.open(path, flags, mode, **options)
    try:
        yield fd
    finally:
        os.close(fd)


@contextlib.contextmanager
def acting_as(uid, gid=None, groups=()):
    """This process has that user's rights, and none of root's, until the block ends."""
    own_gid, own_groups = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(uid if gid is None else gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_gid)
        os.setgroups(own_groups)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def mode_of(path):
    return os.stat(path).st_mode & 0o7777


def drop_cache(fd):
    """The next read goes to the filesystem, not to the kernel's cache."""
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def read_uncached(path):
    with open(path, "rb") as file:
        drop_cache(file.fileno())
        return file.read()


def fsync_path(path):
    with opened(path, os.O_RDONLY) as fd:
        os.fsync(fd)
