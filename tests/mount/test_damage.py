"""A damaged brick is healed, or is refused by name with the cure. The damage never spreads."""

import os
import shutil

import pytest

from harness import damage, tree
from harness.support import KIB, noise, opened, run


def fill_and_unmount(volume):
    damage.populate(volume.path)
    expected = tree.snapshot(volume.path)
    volume.unmount()
    return expected


def assert_heals(volume, expected):
    """What is read while it heals must be right too."""
    volume.mount()
    tree.assert_same(tree.snapshot(volume.path), expected, tree.COPIED, "while healing")
    volume.control("status", "--wait")
    with open(volume.path / "link", "r+b") as file:
        file.write(b"shows under both names")
    volume.verify()
    volume.unmount()
    for brick in volume.bricks:
        volume.programs.run("mwfsctl", "inspect", brick.path)


def spoil_one_page_of_index(brick):
    damage.flip_byte(damage.private(brick, "index"), 4 * KIB + 100)


def remove_all_but_identity(brick):
    damage.remove_index(brick)
    damage.remove_journal(brick)
    shutil.rmtree(damage.private(brick, "objects"))
    shutil.rmtree(brick.path / "dir")


@pytest.mark.parametrize("harm", [damage.spoil_journal, damage.remove_journal, damage.spoil_index,
                                  spoil_one_page_of_index, remove_all_but_identity])
def test_damaged_brick_heals(volume, harm):
    expected = fill_and_unmount(volume)
    harm(volume.bricks[0])
    assert_heals(volume, expected)


@pytest.mark.parametrize("harm, cure", [(damage.spoil_identity, "mwfsctl replace-brick"),
                                        (damage.raise_format, "newer mwfs"),
                                        (damage.raise_index_format, "newer mwfs")])
def test_brick_that_cannot_heal_is_named_and_left_alone(volume, harm, cure):
    expected = fill_and_unmount(volume)
    brick = volume.bricks[1]
    harm(brick)
    index = damage.private(brick, "index").read_bytes()
    volume.mount()
    (volume.path / "later").write_text("the others serve")
    volume.sync()
    status = volume.control("status", check=False)
    assert status.returncode == 1 and cure in status.stdout and str(brick.path) in status.stdout
    tree.assert_plain_tree_shows(brick.path, expected)
    assert damage.private(brick, "index").read_bytes() == index


@pytest.mark.parametrize("harm", [damage.spoil_journal, damage.spoil_index, damage.spoil_identity])
def test_only_brick_is_refused_until_it_is_recovered(new_volume, harm):
    volume = new_volume(options=None, bricks=1).mount()
    expected = fill_and_unmount(volume)
    brick, = volume.bricks
    harm(brick)
    result = volume.mount_in_background(check=False)
    assert result.returncode == 1 and "mwfsctl recover" in result.stderr
    volume.programs.run("mwfsctl", "recover", "--force", brick.path)
    assert_heals(volume, expected)


# The first keeps hard links, the second does not, and the third keeps the brick's inodes.
@pytest.mark.parametrize("restore", ["rm -r $2; cp -a $1 $2",
                                     "rm -r $2; cp -a --no-preserve=links $1 $2",
                                     "cp -a $1/.mwfs/index $1/.mwfs/journal $2/.mwfs"],
                         ids=["linked", "unlinked", "in-place"])
def test_brick_put_back_from_an_old_copy_heals(volume, scratch, restore):
    fill_and_unmount(volume)
    old, away, _ = volume.bricks
    run("cp", "-a", old.path, scratch / "backup")
    volume.mount()
    (volume.path / "nothing").unlink()
    (volume.path / "dir/data").write_bytes(noise(200 * KIB, seed=1))
    (volume.path / "dir").rename(volume.path / "moved")
    expected = tree.snapshot(volume.path)
    volume.unmount()
    run("sh", "-ec", restore, "sh", scratch / "backup", old.path)

    # It may have forgotten a promise, so with one other it is no majority.
    away.path.rename(scratch / "away")
    volume.options = "timeout=1s"
    result = volume.mount_in_background(check=False)
    assert result.returncode == 1 and "old copy" in result.stderr
    (scratch / "away").rename(away.path)
    volume.options = "confirms=2"
    assert_heals(volume, expected)


def test_volume_may_be_moved_by_copying_every_brick(volume, scratch):
    expected = fill_and_unmount(volume)
    for brick in volume.bricks:
        brick.path.rename(scratch / "old")
        run("cp", "-a", "--no-preserve=links", scratch / "old", brick.path)
        shutil.rmtree(scratch / "old")
    assert_heals(volume, expected)


def test_a_gap_in_the_journal_is_not_replayed_up_to(new_volume):
    """That would put an old write over a later one that only the file still has."""
    volume = new_volume(options=None, bricks=1).mount()
    for name, data in [("a", b"old"), ("b", b"in the gap"), ("c", b"more"), ("a", b"new")]:
        with opened(volume.path / name, os.O_WRONLY | os.O_CREAT) as file:
            os.write(file, data)
            os.fsync(file)
    volume.sync()
    volume.kill()
    volume.clear_dead_mount()
    brick = volume.bricks[0]
    segment = damage.newest_segment(brick)
    damage.flip_byte(segment, segment.read_bytes().index(b"in the gap"))
    assert "its journal lacks blocks" in volume.mount_in_background(check=False).stderr
    assert (brick.path / "a").read_bytes() == b"new"
