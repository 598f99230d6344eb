"""What a brick confirms from memory is not lost with it, and lands in the right order."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.disk import frozen
from harness.remote import cut_power, restore_power, verify_once_healed, wait_for_all_links
from harness.support import MIB, noise, opened, wait_until

DATA = noise(8 * MIB)
CREATE = os.O_WRONLY | os.O_CREAT


@pytest.fixture
def volume(new_remote_volume, new_brick, bricks_on_disks):
    bricks = [new_brick(disk=brick.disk).start() for brick in bricks_on_disks()]
    return wait_for_all_links(new_remote_volume(bricks=bricks).mount())


def test_power_cuts_of_each_brick_and_then_of_all(volume):
    with opened(volume.path / "file", CREATE) as fd:
        os.write(fd, DATA)
        volume.sync()
        assert volume.status()["counters"]["blocks_resent"] == 0
        for bricks in [*zip(volume.bricks), volume.bricks]:
            os.write(fd, DATA)
            cut_power(bricks)
            restore_power(bricks)
        os.fsync(fd)
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA * 5


def test_blocks_that_no_disk_had_are_sent_again_after_a_power_cut(volume):
    with opened(volume.path / "file", CREATE) as fd:
        volume.sync()
        with frozen(volume.bricks):
            os.write(fd, DATA)
            wait_until(lambda: volume.status()["pending_bytes"] == 0, "confirmation from memory")
            status = volume.status()
            at_risk = status["stream"]["confirmed"] - status["stream"]["committed"]
            assert status["buffered_bytes"] >= len(DATA) and at_risk > 0
            cut_power(volume.bricks)
        restore_power(volume.bricks)
        os.fsync(fd)
    assert volume.status()["counters"]["blocks_resent"] >= at_risk
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA


class Rewriters:
    """Threads that each rewrite their own slots of a file, and of a local copy, until told."""

    THREADS, SLOTS, SLOT_BYTES = 4, 64, 3000

    def __init__(self, descriptors):
        self._descriptors = descriptors
        self._over = threading.Event()
        self._writes = [0] * self.THREADS

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self.THREADS)
        self._futures = [self._pool.submit(self._run, number) for number in range(self.THREADS)]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._pool.shutdown()
        for future in self._futures:
            future.result()

    def _run(self, number):
        chance = random.Random(number)
        while not self._over.wait(0.001):
            slot = chance.randrange(number, self.SLOTS, self.THREADS)
            start, end = sorted(chance.sample(range(0, self.SLOT_BYTES + 1, 500), 2))
            data = chance.randbytes(end - start)
            for fd in self._descriptors:
                assert os.pwrite(fd, data, slot * self.SLOT_BYTES + start) == len(data)
            self._writes[number] += 1

    def wait_for_writes(self, count):
        goal = sum(self._writes) + count
        wait_until(lambda: sum(self._writes) >= goal or any(f.done() for f in self._futures),
                   "the threads to write")


def test_rewrites_keep_their_order_while_a_link_jitters_and_a_brick_restarts(
        new_hosted_volume, hosts, local):
    volume, _, servers = new_hosted_volume("block-size=16K")
    wait_for_all_links(volume.mount())
    with (opened(volume.path / "file", CREATE) as fd, opened(local / "file", CREATE) as local_fd,
          Rewriters([fd, local_fd]) as rewriters):
        def jitter():
            for mbit in (500, 2, 100, 10):
                hosts.shape(servers[0], mbit)
                rewriters.wait_for_writes(100)

        jitter()
        volume.bricks[1].kill()
        jitter()
        volume.bricks[1].start()
        jitter()
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == (local / "file").read_bytes()
