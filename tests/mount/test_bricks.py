"""Bricks are known by their ids. Given a majority, a faulty one is refused and the rest serve."""

import os

import pytest

from harness import tree
from harness.support import MIB, mode_of, noise, run, wait_until
from harness.volume import DirectoryBrick


@pytest.fixture
def volume(new_volume):
    """One that exists, holds a file, and is not mounted."""
    volume = new_volume().mount()
    (volume.path / "old").write_bytes(noise(MIB))
    volume.unmount()
    return volume


def numbers_by_address(volume):
    return {brick["address"]: brick["number"] for brick in volume.status()["bricks"]}


def test_bricks_keep_their_numbers_in_another_order_and_place(volume, scratch):
    first, second, third = volume.bricks
    second.path = second.path.rename(scratch / "moved")
    volume.bricks = [third, first, second]
    volume.mount()
    assert numbers_by_address(volume) == {first.address: 1, second.address: 2, third.address: 3}
    (volume.path / "new").write_bytes(b"data")
    assert list(volume.verify()) == ["new", "old"]


def test_a_directory_with_only_lost_and_found_is_empty(new_volume):
    volume = new_volume()
    for brick in volume.bricks:
        (brick.path / "lost+found").mkdir()
    assert os.listdir(volume.mount().path) == []
    assert [mode_of(brick.path) for brick in volume.bricks] == [0o700] * 3


def make_stranger(kind, path, volume, new_volume):
    if kind == "empty":
        path.mkdir()
    elif kind == "other-files":
        path.mkdir()
        (path / "precious").write_bytes(b"data")
    elif kind == "another-volumes":
        other = new_volume().mount()
        other.unmount()
        other.bricks[0].path.rename(path)
    elif kind == "second-name":
        path.symlink_to(volume.bricks[1].path)
    elif kind == "copy":
        run("cp", "-a", volume.bricks[1].path, path)


@pytest.mark.parametrize(
    "kind", ["empty", "missing", "other-files", "another-volumes", "second-name", "copy"])
def test_a_stranger_in_a_bricks_place_is_refused_by_name(volume, new_volume, local, kind):
    away, *present = volume.bricks
    stranger = DirectoryBrick(local / "stranger")
    make_stranger(kind, stranger.path, volume, new_volume)
    untouched = tree.snapshot(local)

    volume.bricks = [*present, stranger]
    assert stranger.address in volume.mount_in_background().stderr
    status = volume.status()
    assert [entry["address"] for entry in status["refused"]] == [stranger.address]
    assert status["refused"][0]["reason"] and not status["healthy"]
    assert [brick["state"] == "in-service" for brick in status["bricks"]] == [False, True, True]
    for_people = volume.control("status", check=False)
    assert for_people.returncode == 1 and stranger.address in for_people.stdout

    assert (volume.path / "old").read_bytes() == noise(MIB)
    (volume.path / "new").write_bytes(noise(MIB, seed=1))
    expected = tree.snapshot(volume.path)
    volume.unmount()
    for brick in present:
        tree.assert_plain_tree_shows(brick.path, expected)
    tree.assert_same(tree.snapshot(local), untouched, tree.COPIED + ("ctime",), "the stranger")


def test_a_brick_that_was_away_catches_up(volume, scratch):
    away = volume.bricks[0]
    away.path.rename(scratch / "away")
    volume.mount()
    (volume.path / "directory").mkdir()
    (volume.path / "directory/new").write_bytes(noise(MIB, seed=1))
    (volume.path / "old").rename(volume.path / "directory/renamed")
    volume.remount()
    (volume.path / "directory/new").chmod(0o600)
    volume.unmount()

    (scratch / "away").rename(away.path)
    volume.mount()
    assert os.listdir(volume.path) == ["directory"]
    wait_until(lambda: volume.status()["healthy"], "the brick to catch up")
    assert list(volume.verify()) == ["directory", "directory/new", "directory/renamed"]


def test_any_majority_gives_the_newest_contents(volume, scratch):
    for number, brick in enumerate(volume.bricks * 2):
        brick.path.rename(scratch / "away")
        volume.mount()
        with open(volume.path / "log", "a+") as log:
            log.seek(0)
            assert log.read() == "012345"[:number]
            log.write(str(number))
        volume.unmount()
        (scratch / "away").rename(brick.path)


def test_a_brick_whose_disk_fails_leaves_service_and_the_rest_go_on(new_volume, bricks_on_disks):
    volume = new_volume(bricks=bricks_on_disks()).mount()
    failing = volume.bricks[0]
    failing.disk.cut_power()
    (volume.path / "file").write_bytes(noise(MIB))
    volume.sync()
    first, *others = volume.status()["bricks"]
    assert first["state"] != "in-service" and first["reason"]
    assert [brick["state"] for brick in others] == ["in-service"] * 2
    volume.unmount()

    failing.disk.restore_power()
    volume.mount()
    wait_until(lambda: volume.status()["healthy"], "the brick to catch up")
    assert volume.verify()["file"]["size"] == MIB
