"""Rot on a brick is never served and never spreads, and a scrub names and mends it."""

import errno
import os
import shutil

import pytest

from harness import damage, tree
from harness.history import Load
from harness.remote import verify_once_healed, wait_for_states
from harness.support import KIB, MIB, fails_with, noise, read_uncached, run, wait_until
from harness.volume import DirectoryBrick

DATA = noise(9 * MIB)
FIRST_IS_BEST = "confirms=2,map=234"


@pytest.fixture
def volume(new_volume):
    volume = new_volume(FIRST_IS_BEST).mount()
    damage.populate(volume.path)
    (volume.path / "large").write_bytes(DATA)
    volume.sync()
    return volume


def scrub(volume, status=0):
    """The lines that name something."""
    result = volume.control("scrub", check=False)
    assert result.returncode == status, result.stdout + result.stderr
    *lines, verdict = result.stdout.splitlines()
    assert ("All is whole" in verdict) == (status == 0)
    return sorted(lines)


def object_file(brick, name):
    return run("find", damage.private(brick, "objects"), "-samefile", brick.path / name).stdout[:-1]


def test_a_bad_copy_does_not_spread_to_a_new_brick(volume, local):
    for offset in range(100, len(DATA), MIB):
        damage.flip_byte(volume.bricks[0].path / "large", offset)
    volume.programs.run("mwfsctl", "replace-brick", volume.path, 2, local)
    volume.bricks[1] = DirectoryBrick(local)
    volume.sync()
    assert (local / "large").read_bytes() == DATA
    # Where it was the source, the first brick has found its rot, and mended it by itself.
    damage.flip_byte(volume.bricks[0].path / "large", 8 * MIB + 200 * KIB)
    assert scrub(volume) == ["brick 1: repaired the contents of /large"]
    assert scrub(volume) == []
    volume.verify()


def test_a_read_goes_round_rot_and_has_it_mended(volume):
    volume.remount()
    rotten = volume.bricks[0].path / "large"
    damage.flip_byte(rotten, 5 * MIB)
    assert read_uncached(volume.path / "large") == DATA
    wait_until(lambda: rotten.read_bytes() == DATA, "the brick to mend its copy")


def test_each_kind_of_damage_is_named_and_mended(volume):
    expected = tree.snapshot(volume.path)
    first, second, third = volume.bricks
    os.truncate(first.path / "large", MIB)
    damage.flip_byte(first.path / "sparse", 100 * KIB)
    (first.path / "nothing").chmod(0o777)
    os.unlink(object_file(second, "large"))
    (second.path / "large").unlink()
    (second.path / "fifo").unlink()
    shutil.rmtree(third.path / "dir")
    assert scrub(volume) == [
        "brick 1: repaired the contents of /large", "brick 1: repaired the contents of /sparse",
        "brick 2: repaired the contents of /large", "brick 2: repaired the names of /",
        "brick 3: repaired the names of /"]
    volume.assert_bricks_show(expected)


def test_a_brick_that_loses_all_its_objects_while_in_use_gets_them_back(volume):
    shutil.rmtree(damage.private(volume.bricks[0], "objects"))
    assert "brick 1: repaired the contents of /large" in scrub(volume)
    volume.verify()


def test_copies_that_are_bad_in_different_places_mend_each_other(volume):
    for number, brick in enumerate(volume.bricks):
        damage.flip_byte(brick.path / "large", number * MIB)
    assert len(scrub(volume)) == 3
    volume.verify()


def test_what_no_brick_has_is_reported_until_it_is_removed(volume):
    volume.remount()
    for brick in volume.bricks:
        damage.flip_byte(brick.path / "large", MIB)
    assert scrub(volume, 1) == [f"brick {number}: COULD NOT REPAIR the contents of /large"
                                for number in (1, 2, 3)]
    with fails_with(errno.EIO):
        read_uncached(volume.path / "large")
    (volume.path / "large").unlink()
    assert scrub(volume) == []
    verify_once_healed(volume)


def test_an_index_that_differs_is_outvoted(volume):
    os.setxattr(volume.path / "dir", "user.note", b"as it was written")
    volume.unmount()
    damage.rewrite_in_index(volume.bricks[0], b"as it was written", b"as it never was!!")
    assert scrub(volume.mount())[-1] == "brick 1: repaired the index entry of /dir"
    volume.remount()
    assert os.getxattr(volume.path / "dir", "user.note") == b"as it was written"


def test_of_two_indexes_that_differ_neither_is_overwritten(new_volume):
    volume = new_volume(bricks=2).mount()
    os.setxattr(volume.path, "user.note", b"as it was written")
    volume.unmount()
    damage.rewrite_in_index(volume.bricks[0], b"as it was written", b"as it never was!!")
    assert scrub(volume.mount(), 1) == [f"brick {number}: COULD NOT REPAIR the index entry of /"
                                        for number in (1, 2)]


def test_an_index_that_rots_while_in_use_is_healed(volume):
    volume.remount()
    index = damage.private(volume.bricks[2], "index")
    for offset in range(4 * KIB + 100, index.stat().st_size, 4 * KIB):
        damage.flip_byte(index, offset)
    assert scrub(volume) == ["brick 3: could not answer throughout, and is in service again"]
    verify_once_healed(volume)


def test_a_brick_that_is_away_is_not_called_whole(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    volume.bricks[1].stop()
    wait_for_states(volume, "in-service", "absent", "in-service")
    assert scrub(volume, 1) == ["brick 2: NOT CHECKED; see `mwfsctl status`"]


def test_changes_that_go_on_meanwhile_are_no_flaws(volume):
    load = Load(volume.path / "load", 0, lambda *_: False)
    for _ in range(5):
        load.wait_for_steps(load.done.value + 200)
        assert scrub(volume) == []
    load.stop()
