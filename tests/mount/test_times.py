"""atime, mtime and ctime."""

import os
import time

import pytest

from harness import tree
from harness.linux import PUNCH_HOLE, fallocate
from harness.oracle import like_local
from harness.support import noise, opened, read_uncached, run, wait_until

OLD = 1_000_000_000_123_456_789


def moved_times(paths, change):
    """For each path, which of "m" and "c" the change moves."""
    for path in paths:
        os.utime(path, ns=(OLD, OLD))
    with opened(paths[0], os.O_PATH) as first:  # the change may rename it
        files = [first, *paths[1:]]
        ctimes = [os.stat(file).st_ctime_ns for file in files]
        wait_until(lambda: time.time_ns() > max(ctimes) + 20_000_000, "a coarse clock to tick")
        change()
        return ["m" * (now.st_mtime_ns != OLD) + "c" * (now.st_ctime_ns != ctime)
                for now, ctime in zip(map(os.stat, files), ctimes)]


def test_times_are_kept_to_the_nanosecond(volume):
    (volume.path / "file").write_bytes(b"data")
    (volume.path / "directory").mkdir()
    (volume.path / "link").symlink_to("file")
    (volume.path / "ancient").touch()
    (volume.path / "future").touch()
    times = {"file": OLD, "directory": OLD + 1, "link": OLD + 2, "ancient": -OLD,
             "future": 5 * OLD}
    for name, mtime in times.items():
        os.utime(volume.path / name, ns=(mtime + 7, mtime), follow_symlinks=False)
    found = volume.verify()
    assert {name: (item["atime"], item["mtime"]) for name, item in found.items()} == {
        name: (mtime + 7, mtime) for name, mtime in times.items()}


@like_local
def test_one_time_is_set_without_the_other(root):
    file = root / "file"
    file.touch()
    os.utime(file, ns=(OLD, OLD))
    before = time.time()
    run("touch", "-m", file)
    assert file.stat().st_atime_ns == OLD and before - 1 < file.stat().st_mtime < time.time() + 1
    os.utime(file, ns=(OLD, OLD))
    run("touch", "-a", file)
    assert file.stat().st_mtime_ns == OLD and before - 1 < file.stat().st_atime < time.time() + 1


@like_local
def test_changes_to_a_file_move_the_right_times(root):
    file = root / "file"
    file.write_bytes(noise(10000))
    with opened(file, os.O_WRONLY) as writer, opened(file, os.O_RDWR) as both:
        for number, (change, moved) in enumerate([
                (lambda: os.write(writer, b"x"), "mc"),
                (lambda: os.write(both, b"x"), "mc"),
                (lambda: fallocate(both, PUNCH_HOLE, 0, 10), "mc"),
                (lambda: os.truncate(file, 5), "mc"),
                (lambda: os.close(os.open(file, os.O_WRONLY | os.O_TRUNC)), "mc"),
                (lambda: file.chmod(0o600), "c"),
                (lambda: os.chown(file, os.getuid(), -1), "c"),
                (lambda: os.setxattr(file, "user.a", b""), "c"),
                (lambda: os.removexattr(file, "user.a"), "c"),
                (lambda: os.fsync(both), "")]):
            assert moved_times([file], change) == [moved], f"change {number}"


@like_local
def test_changes_of_names_move_the_right_times(root):
    left, right = root / "left", root / "right"
    left.mkdir()
    right.mkdir()
    file = left / "file"
    assert moved_times([left, right], file.touch) == ["mc", ""]
    paths = [file, left, right]
    assert moved_times(paths, lambda: os.link(file, right / "link")) == ["c", "", "mc"]
    assert moved_times(paths, (right / "link").unlink) == ["c", "", "mc"]
    assert moved_times(paths, lambda: file.rename(right / "file")) == ["c", "mc", "mc"]


def test_reading_leaves_atime_alone(volume):
    file = volume.path / "file"
    file.write_bytes(b"data")
    os.utime(file, ns=(OLD, OLD + 1))
    assert read_uncached(file) == b"data"
    assert volume.verify()["file"]["atime"] == OLD


@pytest.mark.needs_tools("tar", "rsync")
@pytest.mark.parametrize("copier", [
    'tar -C "$1" --format=posix -c . | tar -C "$2" -xp',
    'cp -pR "$1"/. "$2"',
    'rsync -a "$1"/ "$2"'], ids=["tar", "cp", "rsync"])
def test_copies_of_old_files_keep_their_mtimes(volume, local, copier):
    for number in range(40):
        path = local / f"directory-{number % 4}" / f"file-{number}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(noise(number * 9001))
    (local / "link").symlink_to("directory-0")
    for number, path in enumerate([local, *local.rglob("*")]):
        os.utime(path, ns=(OLD, OLD + number * 10**9), follow_symlinks=False)
    run("sh", "-ec", copier, "sh", local, volume.path)
    tree.assert_same(volume.verify(), tree.snapshot(local), tree.COPIED, "the copy")
    assert run("rsync", "-a", "--itemize-changes", f"{local}/", volume.path).stdout == ""
