"""Three mounts of one volume, and processes that use them at the same time."""

import contextlib
import functools
import multiprocessing
import signal

import pytest

from . import tree
from .child import Child, shared_number
from .support import wait_until
from .volume import Programs

# For tests in which no mount is to be dropped, however busy the machine is.
LONG_LEASE = "lease-timeout=10min"


@pytest.fixture
def new_mounts(new_remote_volume):
    """Makes three mounts on loopback. All have `options`, and the first has `first` too."""
    def make(options="", first="", bricks=3, programs=(Programs(),) * 3):
        mounts = []
        for own, programs_of_one in zip((first, "", ""), programs):
            all_options = ",".join(filter(None, [LONG_LEASE, options, own]))
            mounts.append(new_remote_volume(all_options, bricks, programs_of_one).mount())
            bricks = mounts[0].bricks
        return mounts

    return make


@pytest.fixture
def new_hosted_mounts(hosts, new_brick, new_mounts):
    """Makes (mounts, clients), with each brick and each mount on a host of its own."""
    def make(options="", first=""):
        bricks = [new_brick(hosts.add_host()).start() for _ in range(3)]
        clients = [hosts.add_host() for _ in range(3)]
        programs = [Programs(prefix=client.command()) for client in clients]
        return new_mounts(options, first, bricks, programs), clients

    return make


def wait_for_health(mounts):
    wait_until(lambda: all(mount.status()["healthy"] for mount in mounts), "every brick to serve")


def verify_all(mounts):
    """The mounts agree with each other, and the bricks with them. Returns the tree."""
    wait_for_health(mounts)
    for mount in mounts:
        mount.sync()
    first, *others = [tree.snapshot(mount.path) for mount in mounts]
    for other in others:
        tree.assert_same(other, first, tree.EVERYTHING, "on another mount")
    mounts[0].assert_bricks_show(first)
    return first


class Worker(Child, contextlib.AbstractContextManager):
    """It is gone when its block ends, so that its mount can be unmounted."""

    def __exit__(self, *_):
        if self.running():
            self.signal(signal.SIGKILL)
        self.wait()


class Agent(Worker):
    """Makes the calls that it is given, and keeps their descriptors and locks.

    The test cannot keep them: its children would inherit them, and hang closing them on a mount
    that is frozen.
    """

    def __init__(self):
        self._line, far_end = multiprocessing.Pipe()
        super().__init__(self._serve, far_end)
        far_end.close()

    @staticmethod
    def _serve(line):
        while True:
            call = line.recv()
            try:
                line.send((call(), None))
            except OSError as error:
                line.send((None, error))

    def begin(self, function, *arguments, **options):
        self._line.send(functools.partial(function, *arguments, **options))

    def is_waiting(self):
        return not self._line.poll()

    def finish(self, seconds=30):
        assert self._line.poll(seconds), f"the call has not returned after {seconds} s"
        value, error = self._line.recv()
        if error:
            raise error
        return value

    def call(self, function, *arguments, **options):
        self.begin(function, *arguments, **options)
        return self.finish()


class Team(contextlib.ExitStack):
    """A process for each mount, which repeats `step(mount's path, its number, steps so far)`.

    With `lead`, none gets more than that many steps ahead of another.
    """

    def __init__(self, mounts, step, lead=float("inf")):
        super().__init__()
        self._enough = shared_number()
        self._steps = [shared_number() for _ in mounts]
        self._workers = [self.enter_context(Worker(self._work, step, mount.path, number, lead))
                         for number, mount in enumerate(mounts)]

    def _counts(self):
        return [steps.value for steps in self._steps]

    def _work(self, step, path, number, lead):
        own, results = self._steps[number], []
        while True:
            wait_until(lambda: self._enough.value or own.value - min(self._counts()) < lead,
                       "the other workers")
            if self._enough.value:
                return results
            results.append(step(path, number, own.value))
            own.value += 1

    def wait_for_steps(self, count):
        """By each of them, so a mount that is starved fails the test."""
        for steps, before in zip(self._steps, self._counts()):
            for goal in range(before + 1, before + count + 1):
                wait_until(lambda: steps.value >= goal or self._raise_any_failure(), "a step")

    def _raise_any_failure(self):
        for worker in self._workers:
            if not worker.running():
                worker.result()

    def finish(self):
        """For each mount, what its steps returned."""
        self._enough.value = True
        return [worker.result() for worker in self._workers]
