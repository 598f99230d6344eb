"""The first command of the README, on a machine where nothing is set up."""

import os
from pathlib import Path

import pytest

from harness.child import run_as
from harness.support import MIB, NOBODY, assert_refused, mode_of, noise, read_uncached
from harness.volume import DirectoryBrick, Programs

pytestmark = pytest.mark.usefixtures("fresh_machine")

HEADLINE = "window=1M,multi-write=3,confirms=2"


def assert_mounts_default_volume(volume, home, brick_count=3, user=0):
    """Mounts, writes, unmounts and mounts again. The bricks are somewhere under `home`."""
    result = volume.mount_in_background()
    bricks = [Path(brick["address"]) for brick in volume.status()["bricks"]]
    assert len(bricks) == brick_count and all(brick.is_relative_to(home) for brick in bricks)
    said = result.stdout + result.stderr
    assert os.path.commonpath(bricks) in said and "disk" in said

    run_as(user, (volume.path / "docs").mkdir)
    run_as(user, (volume.path / "docs/a.txt").write_bytes, noise(3 * MIB))
    volume.unmount()
    assert os.listdir(volume.path) == []
    for brick in bricks:
        assert (brick / "docs/a.txt").read_bytes() == noise(3 * MIB)
        assert brick.stat().st_uid == user

    volume.mount_in_background()
    assert run_as(user, read_uncached, volume.path / "docs/a.txt") == noise(3 * MIB)


def test_root_mounts_with_no_source(new_volume):
    volume = new_volume(HEADLINE, bricks=[])
    assert_mounts_default_volume(volume, "/var/lib/mwfs")
    options = volume.status()["options"]
    assert (options["window"], options["multi-write"], options["confirms"]) == (MIB, 3, 2)
    assert run_as(NOBODY, os.listdir, volume.path) == ["docs"]


@pytest.mark.parametrize("data_home", [None, "data"], ids=["HOME", "XDG_DATA_HOME"])
def test_an_ordinary_user_mounts_with_no_source(new_volume, ordinary_user, scratch, data_home):
    home = scratch / "home" / (data_home or ".local/share")
    variables = [f"XDG_DATA_HOME={home}"] if data_home else []
    programs = Programs(ordinary_user.directory, (*ordinary_user.prefix, *variables))
    volume = new_volume(HEADLINE, bricks=[], programs=programs)
    os.chown(volume.path, NOBODY, NOBODY)
    assert_mounts_default_volume(volume, home / "mwfs", user=NOBODY)
    volume.control("unmount")
    assert not volume.is_mounted() and volume.daemon.wait() == 0
    assert os.listdir("/var/lib") == []


def test_an_ordinary_users_bricks_take_files_that_lock_their_owner_out(new_volume, ordinary_user):
    volume = new_volume(programs=ordinary_user)
    for path in (volume.path, *(brick.path for brick in volume.bricks)):
        os.chown(path, NOBODY, NOBODY)
    closed = volume.path / "closed"

    def lock_out():
        closed.mkdir()
        (closed / "file").write_bytes(b"old")
        (closed / "file").chmod(0)
        closed.chmod(0)

    def come_back():
        closed.chmod(0o700)
        (closed / "file").chmod(0o600)
        assert (closed / "file").read_bytes() == b"old"
        (closed / "file").write_bytes(b"new")

    volume.mount()
    run_as(NOBODY, lock_out)
    volume.remount()
    assert [mode_of(brick.path / "closed/file") for brick in volume.bricks] == [0o600] * 3
    run_as(NOBODY, come_back)
    volume.sync()
    assert [(brick.path / "closed/file").read_bytes() for brick in volume.bricks] == [b"new"] * 3


def test_options_that_need_more_bricks_get_them(new_volume):
    volume = new_volume("multi-write=5,confirms=4", bricks=[])
    assert_mounts_default_volume(volume, "/var/lib/mwfs", brick_count=5)
    volume.unmount()
    volume.options = ""
    volume.mount_in_background()
    assert [brick["state"] for brick in volume.status()["bricks"]] == ["in-service"] * 5


def test_each_mount_point_has_a_volume_of_its_own(new_volume, scratch):
    (scratch / "a").mkdir()
    volumes = [new_volume("", bricks=[], name=name) for name in ("a/b", "a-b", "a_b", "a,b", "a b")]
    for volume in volumes:
        volume.mount_in_background()
    assert len({volume.status()["volume"] for volume in volumes}) == len(volumes)


def test_the_default_bricks_mount_elsewhere_by_name(new_volume):
    first = new_volume(HEADLINE, bricks=[]).mount()
    (first.path / "file").write_bytes(b"data")
    bricks = [DirectoryBrick(Path(brick["address"])) for brick in first.status()["bricks"]]
    first.unmount()
    assert list(new_volume(bricks=bricks).mount().verify()) == ["file"]


def test_a_refused_command_makes_no_default_bricks(new_volume):
    volume = new_volume("window=lots", bricks=[])
    assert_refused(volume.mount_in_background(check=False), 2, "window")
    volume.options = HEADLINE
    volume.path.rmdir()
    assert_refused(volume.mount_in_background(check=False), 1, volume.path)
    assert os.listdir("/var/lib") == []
