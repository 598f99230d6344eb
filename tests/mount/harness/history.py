"""A load whose every prefix is known, to tell what a crash has left."""

import itertools
import os
import random
import signal
from collections import namedtuple

import pytest

from .child import Child, shared_number
from .support import KIB, fsync_path, opened, wait_until

Step = namedtuple("Step", "call name other offset data", defaults=(None, 0, b""))


def history(seed):
    """Endless steps, each of which changes the tree by one system call."""
    chance, names = random.Random(seed), []
    for fresh in map(str, itertools.count()):
        call = "create" if len(names) < 3 else chance.choice(
            ["write"] * 6 + ["truncate", "rename", "unlink"] + ["create"] * 3 * (len(names) < 12))
        if call == "create":
            names.append(fresh)
            yield Step(call, fresh)
            continue
        name, other = chance.sample(names, 2)
        if call in ("rename", "unlink"):
            names.remove(name)
        length = chance.choice([20, 5000, 5000, 300 * KIB]) if call == "write" else 0
        yield Step(call, name, other, chance.randrange(100 * KIB), chance.randbytes(length))


def perform(step, directory):
    path = directory / step.name
    if step.call == "create":
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT))
    elif step.call == "write":
        with opened(path, os.O_WRONLY) as fd:
            assert os.pwrite(fd, step.data, step.offset) == len(step.data)
    elif step.call == "truncate":
        os.truncate(path, step.offset)
    elif step.call == "rename":
        os.rename(path, directory / step.other)
    else:
        os.unlink(path)


def model(step, files):
    old = files.pop(step.name, b"")
    start = old[:step.offset].ljust(step.offset, b"\0")
    if step.call == "create":
        files[step.name] = b""
    elif step.call == "write":
        files[step.name] = start + step.data + old[step.offset + len(step.data):]
    elif step.call == "truncate":
        files[step.name] = start
    elif step.call == "rename":
        files[step.other] = old


class Load:
    """Performs a history until a call fails. `secure(number, step, directory)` says whether the
    history up to a step that has returned is promised to last."""

    def __init__(self, directory, seed, secure):
        self.directory, self.seed = directory, seed
        self.done, self.promised = shared_number(), shared_number()
        directory.mkdir()
        fsync_path(directory)
        self.child = Child(self._run, secure)

    def _run(self, secure):
        for number, step in enumerate(history(self.seed), 1):
            perform(step, self.directory)
            self.done.value = number
            if secure(number, step, self.directory):
                self.promised.value = number

    def wait_for_steps(self, count):
        wait_until(lambda: self.done.value >= count or not self.child.running(), "the load")
        assert self.child.running(), self.child.result()

    def stop(self):
        self.child.signal(signal.SIGKILL)
        self.child.wait()

    def wait_for_failure(self):
        with pytest.raises(OSError):
            self.child.result()

    def assert_prefix_is_there(self):
        found = {path.name: path.read_bytes() for path in self.directory.iterdir()}
        files, matches = {}, []
        # The step after the last that returned may have got through too.
        for number, step in enumerate(itertools.islice(history(self.seed), self.done.value + 1), 1):
            model(step, files)
            if files == found:
                matches.append(number)
        assert matches, f"the tree is that of none of {self.done.value} steps"
        assert 0 < self.promised.value <= matches[-1]
