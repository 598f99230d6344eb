"""readdir, its offsets, and inode numbers."""

import itertools
import os

from harness.linux import read_directory
from harness.oracle import like_local


def fill(directory, count):
    directory.mkdir()
    names = [f"entry-{number}-{'x' * (number % 40)}" for number in range(count)]
    for name in names:
        (directory / name).touch()
    return names


def names_of(entries):
    return [name for name, _, _, _ in entries if name not in (".", "..")]


@like_local
def test_a_listing_gives_the_inode_and_type_of_each_entry(root):
    directory = root / "directory"
    (directory / "inner").mkdir(parents=True)
    (directory / "file").touch()
    (directory / "link").symlink_to("file")
    os.mkfifo(directory / "fifo")
    entries = sorted(read_directory(directory))
    assert [name for name, _, _, _ in entries] == [".", "..", "fifo", "file", "inner", "link"]
    for name, inode, type_, _ in entries:
        status = os.lstat(directory / name)
        assert (inode, type_) == (status.st_ino, status.st_mode >> 12)


@like_local
def test_removing_each_entry_as_it_is_listed_empties_a_directory(root):
    fill(root / "directory", 1500)
    for name, _, _, _ in read_directory(root / "directory"):
        if name not in (".", ".."):
            os.unlink(root / "directory" / name)
    os.rmdir(root / "directory")


def test_an_offset_stays_valid_across_changes_and_remounts(volume):
    directory = volume.path / "directory"
    fill(directory, 700)
    entries = list(read_directory(directory))
    offset, before, after = entries[300][3], names_of(entries[:301]), names_of(entries[301:])
    for name in before[::-2] + after[::3]:  # the entry at the offset goes too
        os.unlink(directory / name)
    for number in range(50):
        (directory / f"new-{number}").touch()
    remaining = [name for name in after if name not in after[::3]]
    for _ in range(2):
        found = names_of(read_directory(directory, offset))
        assert [name for name in found if not name.startswith("new-")] == remaining
        volume.verify()


def test_a_listing_is_the_same_after_a_remount(volume):
    fill(volume.path / "directory", 700)
    entries = list(read_directory(volume.path / "directory"))
    volume.remount()
    assert list(read_directory(volume.path / "directory")) == entries


def test_a_listing_joins_pending_changes_to_what_the_bricks_hold(volume):
    directory = volume.path / "directory"
    names = fill(directory, 700)
    volume.remount()
    os.unlink(directory / names[5])
    os.rename(directory / names[600], directory / "renamed")
    (directory / "new").touch()
    expected = set(names) - {names[5], names[600]} | {"renamed", "new"}
    assert sorted(os.listdir(directory)) == sorted(expected)
    volume.verify()


def test_a_listing_ends_though_each_entry_is_renamed_as_it_comes(volume):
    directory = volume.path / "directory"
    names = fill(directory, 700)
    for name, _, _, _ in itertools.islice(read_directory(directory), 5000):
        if name not in (".", ".."):
            os.rename(directory / name, directory / f"{name}+")
    assert sorted(os.listdir(directory)) == sorted(f"{name}+" for name in names)


def test_inode_numbers_survive_renames_and_are_never_used_again(volume):
    used = set()
    for _ in range(3):
        for _ in range(20):
            (volume.path / "file").touch()
            inode = os.stat(volume.path / "file").st_ino
            assert inode not in used
            used.add(inode)
            os.rename(volume.path / "file", volume.path / "renamed")
            assert os.stat(volume.path / "renamed").st_ino == inode
            os.unlink(volume.path / "renamed")
        volume.remount()
