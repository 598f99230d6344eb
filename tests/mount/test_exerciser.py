"""Random changes to one file, by every way in, checked against a copy in memory."""

import errno
import mmap
import os
import random

import pytest

from harness.linux import KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE, fallocate
from harness.support import KIB, PAGE, drop_cache

MAX_SIZE = 600 * KIB
ROUNDS = 3
STEPS = 700


class Exerciser:
    """Each step takes an offset and a length, and does the same to the file and to `model`."""

    def __init__(self, path, seed):
        self.path = path
        self.chance = random.Random(seed)
        self.model = bytearray()

    def run(self, count):
        self.fd = os.open(self.path, os.O_RDWR | os.O_CREAT)
        self.writer = os.open(self.path, os.O_WRONLY)
        try:
            for number in range(count):
                self.step(number)
        finally:
            os.close(self.fd)
            os.close(self.writer)

    def step(self, number):
        weights = {self.read: 6, self.read_uncached: 6, self.read_mapped: 4, self.write: 6,
                   self.write_only: 6, self.write_mapped: 4, self.truncate: 2, self.punch: 2,
                   self.zero: 1, self.allocate: 1, self.seek: 2, self.fsync: 0.2}
        [step] = self.chance.choices(list(weights), weights.values())
        offset = self.chance.randrange(MAX_SIZE)
        length = self.chance.randint(1, self.chance.choice([50, 3 * PAGE, 200 * KIB]))
        if self.chance.random() < 0.2:
            offset, length = offset // PAGE * PAGE, (length // PAGE + 1) * PAGE
        self.what = f"step {number}: {step.__name__}({offset}, {length})"
        step(offset, length)
        assert os.fstat(self.fd).st_size == len(self.model), self.what

    def check(self, found, offset, length):
        same = found == self.model[offset:offset + length]
        assert same, self.what

    def grow(self, size):
        self.model.extend(bytes(max(0, size - len(self.model))))

    def put(self, offset, data):
        self.grow(offset)
        self.model[offset:offset + len(data)] = data
        return data

    def read(self, offset, length):
        self.check(os.pread(self.fd, length, offset), offset, length)

    def read_uncached(self, offset, length):
        drop_cache(self.fd)
        self.read(offset, length)

    def read_mapped(self, offset, length):
        if self.model:
            with mmap.mmap(self.fd, 0, prot=mmap.PROT_READ) as mapping:
                self.check(mapping[offset:offset + length], offset, length)

    def write(self, offset, length):
        os.pwrite(self.fd, self.put(offset, self.chance.randbytes(length)), offset)

    def write_only(self, offset, length):
        os.pwrite(self.writer, self.put(offset, self.chance.randbytes(length)), offset)

    def write_mapped(self, offset, length):
        if offset + length > len(self.model):
            self.truncate(offset + length, 0)
        with mmap.mmap(self.fd, 0) as mapping:
            mapping[offset:offset + length] = self.put(offset, self.chance.randbytes(length))

    def truncate(self, offset, _):
        os.ftruncate(self.fd, offset)
        self.grow(offset)
        del self.model[offset:]

    def punch(self, offset, length):
        fallocate(self.fd, PUNCH_HOLE, offset, length)
        self.model[offset:offset + length] = bytes(len(self.model[offset:offset + length]))

    def zero(self, offset, length):
        fallocate(self.fd, ZERO_RANGE, offset, length)
        self.put(offset, bytes(length))

    def allocate(self, offset, length):
        mode = self.chance.choice([0, KEEP_SIZE])
        fallocate(self.fd, mode, offset, length)
        self.grow(0 if mode else offset + length)

    def seek(self, offset, _):
        """What is called a hole holds only zeros."""
        if offset < len(self.model):
            hole = os.lseek(self.fd, offset, os.SEEK_HOLE)
            try:
                end = os.lseek(self.fd, hole, os.SEEK_DATA)
            except OSError as error:
                assert error.errno == errno.ENXIO, self.what
                end = len(self.model)
            self.check(bytes(end - hole), hole, end - hole)

    def fsync(self, *_):
        os.fsync(self.fd)


@pytest.mark.parametrize("seed, bricks, options", [
    (1, 3, "window=1M,multi-write=3,confirms=2"),
    (2, 3, "window=0,multi-write=0,confirms=3"),
    (3, 3, "flush-behind=off,multi-write=1,chain=off"),
    (4, 4, "block-size=4K,commit-buffer=64K,window=16K,redundancy=2,confirms=2"),
    (5, 1, "block-size=4M")])
def test_random_changes_to_one_file(new_volume, seed, bricks, options):
    volume = new_volume(options, bricks).mount()
    exerciser = Exerciser(volume.path / "file", seed)
    for _ in range(ROUNDS):
        exerciser.run(STEPS)
        exerciser.what = "after a remount"
        volume.remount()
        exerciser.check(exerciser.path.read_bytes(), 0, 2 * MAX_SIZE)
    volume.verify()
