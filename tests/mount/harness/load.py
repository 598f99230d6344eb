"""Things to write into a volume."""

import os

from .child import Child, shared_number
from .support import KIB, MIB, noise, opened, wait_until


def make_tree(top, seed=0):
    """Large and small files, and each kind of name."""
    (top / "inner/empty").mkdir(parents=True)
    (top / "large").write_bytes(noise(3 * MIB + 1, seed))
    for number in range(40):
        (top / f"inner/{number}").write_bytes(noise(number * 300, seed + number))
    os.link(top / "large", top / "inner/link")
    os.symlink("nowhere", top / "dangling")
    os.rename(top / "inner/1", top / "inner/2")
    os.unlink(top / "inner/3")
    os.chmod(top / "inner/4", 0o640)
    os.truncate(top / "inner/39", KIB)


class Writer(Child):
    """Writes a file piece by piece, and syncs it. `answered` counts the bytes so far."""

    def __init__(self, path, data, piece_bytes=128 * KIB):
        self._answered = shared_number()
        super().__init__(self._write, path, data, piece_bytes)

    @property
    def answered(self):
        return self._answered.value

    def _write(self, path, data, piece_bytes):
        with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
            while (at := self.answered) < len(data):
                self._answered.value += os.write(fd, data[at:at + piece_bytes])
            os.fsync(fd)

    def wait_for_bytes(self, count):
        wait_until(lambda: self.answered >= count or not self.running(), "the writer")
