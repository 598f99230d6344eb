"""Making a mount: its options, its paths, and what stands in its way."""

import errno
import os

import pytest

from harness.machine import mounts_at
from harness.support import KIB, MIB, assert_refused, fails_with, run


def test_the_mount_table_shows_the_type_the_source_and_generic_options(new_volume):
    volume = new_volume("noatime,nosuid,nodev,noexec,_netdev,nofail,x-systemd.after=a.mount")
    result = volume.mount_in_background()
    assert result.stdout == ""
    [mount] = mounts_at(volume.path)
    assert (mount.type, mount.source) == ("fuse.mwfs", volume.arguments()[-2])
    assert {"rw", "noatime", "nosuid", "nodev", "noexec"} <= set(mount.options)
    run("cp", "/bin/true", volume.path)
    with fails_with(errno.EACCES):
        run(volume.path / "true")


@pytest.mark.parametrize("given, in_force", [
    ("", {"window": MIB, "flush-behind": True, "close-wait": False, "multi-write": 3,
          "confirms": 1, "redundancy": 1, "block-size": 128 * KIB, "chain": True,
          "commit-buffer": 64 * MIB, "commit-interval": 1, "timeout": 60}),
    ("window-size=1.5MiB,flush-behind=no,multi-write-confirms=3,multi-write-size=64kb,"
     "multi-write-redundancy=2,multi-write-chain=0,commit-interval=250ms",
     {"window": 1536 * KIB, "flush-behind": False, "close-wait": True, "confirms": 3,
      "min-confirms": 3, "block-size": 64 * KIB, "redundancy": 2, "chain": False,
      "commit-interval": 0.25})], ids=["defaults", "other-spellings"])
def test_the_options_in_force(new_volume, given, in_force):
    options = new_volume(given).mount().status()["options"]
    assert {name: options[name] for name in in_force} == in_force


def test_the_map_ranks_the_bricks(new_volume):
    volume = new_volume("map=581").mount()
    assert [brick["rank"] for brick in volume.status()["bricks"]] == [3, 1, 2]


@pytest.mark.parametrize("count", [1, 2, 16])
def test_a_volume_of_any_number_of_bricks(new_volume, count):
    volume = new_volume(f"confirms={count}", bricks=count).mount()
    (volume.path / "file").write_bytes(b"data" * MIB)
    assert volume.verify()["file"]["size"] == 4 * MIB


def test_paths_may_hold_spaces_and_quotes(new_volume):
    volume = new_volume(name="it's \"my\" $pace \\ é")
    volume.mount_in_background()
    (volume.path / "file").write_bytes(b"data")
    assert volume.status()["mount_point"] == str(volume.path)
    assert list(volume.verify()) == ["file"]
    volume.control("unmount")
    assert not volume.is_mounted() and volume.daemon.wait() == 0


def test_the_mount_point_may_be_relative_or_a_symbolic_link(new_volume, scratch):
    volume = new_volume()
    (scratch / "link").symlink_to(volume.path)
    volume.finish_mounting(
        volume.programs.start("mwfs", *volume.arguments()[:-1], "./link/", cwd=scratch))
    assert volume.status()["mount_point"] == str(volume.path)
    assert os.readlink(f"/proc/{volume.daemon.pid}/cwd") == "/"


def test_a_second_mount_is_refused_naming_the_holder(volume, new_volume):
    second = new_volume(bricks=volume.bricks[::-1])
    assert_refused(second.mount_in_background(check=False), 1, volume.path, volume.daemon.pid)
    assert not second.is_mounted()
    (volume.path / "file").write_bytes(b"data")
    assert list(volume.verify()) == ["file"]


def test_of_two_mounts_made_at_once_one_wins(new_volume):
    first = new_volume()
    volumes = [first, new_volume(bricks=first.bricks)]
    for _ in ("a new volume", "an existing one"):
        commands = [volume.start_mounting() for volume in volumes]
        results = [volume.finish_mounting(command, check=False)
                   for volume, command in zip(volumes, commands)]
        assert sorted(result.returncode for result in results) == [0, 1], results
        [winner] = [volume for volume in volumes if volume.is_mounted()]
        assert winner.status()["healthy"]
        winner.unmount()


def test_mounting_over_a_live_mount_is_refused(volume, new_volume):
    other = new_volume()
    for source in (volume.arguments()[-2], other.arguments()[-2]):
        result = volume.programs.run("mwfs", source, volume.path, check=False)
        assert_refused(result, 1, volume.path, "mount")
    assert len(mounts_at(volume.path)) == 1 and volume.status()["healthy"]
    assert all(os.listdir(brick.path) == [] for brick in other.bricks)


def test_mounting_over_a_dead_mount_is_refused_with_the_cure(volume):
    volume.kill()
    assert_refused(volume.mount_in_background(check=False), 1, volume.path, "fusermount3 -u")
    assert len(mounts_at(volume.path)) == 1
    volume.clear_dead_mount()
    volume.mount_in_background()
