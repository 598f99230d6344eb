"""mwfsctl status, sync, unmount and plan."""

import json
import os
import re

import pytest

from harness import tree
from harness.disk import frozen
from harness.support import MIB, assert_refused, assert_stays, finish, noise, opened, start
from harness.volume import Programs

COMMANDS = ("status", "sync", "unmount")


def test_status_in_json(new_volume):
    volume = new_volume("window=2M,confirms=2").mount()
    (volume.path / "file").write_bytes(noise(MIB))
    volume.sync()
    status = volume.status()
    assert (status["mount_point"], status["pid"]) == (str(volume.path), volume.daemon.pid)
    assert status["healthy"] is True and status["refused"] == []
    assert status["pending_bytes"] == status["buffered_bytes"] == status["waiting_calls"] == 0
    stream = status["stream"]
    assert stream["sent"] == stream["confirmed"] == stream["committed"] == stream["released"] >= 8
    counters = status["counters"]
    assert counters["fuse_requests"] > counters["fuse_writes"] > 0 < counters["commit_requests"]
    assert [(brick["number"], brick["address"], brick["state"]) for brick in status["bricks"]] == [
        (number, brick.address, "in-service") for number, brick in enumerate(volume.bricks, 1)]
    assert sorted(brick["rank"] for brick in status["bricks"]) == [1, 2, 3]

    volume.remount()
    assert volume.status()["volume"] == status["volume"]
    assert volume.status()["stream"]["id"] > stream["id"]


def test_status_for_people_names_the_mount_and_its_bricks(volume):
    for result in (volume.control("status"), volume.control("status", "--wait"),
                   volume.programs.run("mwfsctl", "status", f"{volume.path.name}/",
                                       cwd=volume.path.parent)):
        for word in (volume.path, "window", *(brick.address for brick in volume.bricks)):
            assert str(word) in result.stdout


@pytest.mark.needs_root  # only in a namespace of our own are these all the mounts
def test_status_with_no_mount_point_shows_every_mount_and_fails_with_none(new_volume):
    for flags in ([], ["--wait"], ["--json"]):
        assert Programs().run("mwfsctl", "status", *flags, check=False).returncode == 1
    volumes = [new_volume().mount() for _ in range(2)]
    output = Programs().run("mwfsctl", "status").stdout
    assert all(str(volume.path) in output for volume in volumes)


@pytest.mark.parametrize("syncer", ["mwfsctl", "coreutils"])
def test_sync_waits_for_the_plain_tree_of_every_brick(new_volume, bricks_on_disks, syncer):
    volume = new_volume("confirms=2,multi-write=0,brick-timeout=60s", bricks_on_disks()).mount()
    with frozen(volume.bricks[2:]):
        (volume.path / "directory").mkdir()
        (volume.path / "directory/file").write_bytes(noise(MIB // 2))
        expected = tree.snapshot(volume.path)
        command = volume.programs.command("mwfsctl", "sync") if syncer == "mwfsctl" else ["sync"]
        syncing = start(*command, volume.path)
        assert_stays(lambda: syncing.poll() is None, "sync waits for the third brick")
    finish(syncing)
    volume.assert_bricks_show(expected)


def test_unmount_returns_when_the_daemon_has_ended(volume):
    (volume.path / "file").write_bytes(noise(5 * MIB))
    expected = tree.snapshot(volume.path)
    volume.control("unmount")
    assert not volume.is_mounted() and not volume.daemon.running()
    assert volume.daemon.wait() == 0
    volume.assert_bricks_show(expected)


def test_unmount_of_a_mount_in_use_fails_and_leaves_it_working(volume):
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        assert_refused(volume.control("unmount", check=False), 1, volume.path)
        os.write(fd, b"data")
    assert volume.verify()["file"]["size"] == 4


def test_a_dead_mount_is_reported_with_the_cure(volume):
    volume.kill()
    for command in ("status", "sync"):
        assert_refused(volume.control(command, check=False), 1, volume.path, "fusermount3 -u")
    assert "dead mount" in volume.control("unmount").stderr
    assert not volume.is_mounted()


def test_plan_needs_no_volume():
    def plan(*arguments):
        return Programs().run("mwfsctl", "plan", "--bricks", 3, *arguments, check=False)

    assert re.search(r"by the mount +3\n", plan("-o", "multi-write=0").stdout)
    assert json.loads(plan("-o", "confirms=3", "--json").stdout)["quorum"]["confirms"] == 3
    assert_refused(plan("-o", "confirms=4"), 2, "confirms=4")


def test_another_user_may_not_unmount(volume, ordinary_user):
    assert_refused(ordinary_user.run("mwfsctl", "unmount", volume.path, check=False), 1)
    assert volume.status()["healthy"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_place_that_is_no_mount_is_refused(local, command):
    for path in (local, local / "missing"):
        assert_refused(Programs().run("mwfsctl", command, path, check=False), 1, path)


@pytest.mark.parametrize("arguments", [
    ["stauts"], ["sync"], ["unmount"], ["sync", "a", "b"], ["status", "--jsno"]], ids=" ".join)
def test_wrong_usage(local, arguments):
    assert_refused(Programs().run("mwfsctl", *arguments, check=False, cwd=local), 2)


def test_help_and_version():
    for program, words in (("mwfs", ("window", "confirms")), ("mwfsctl", COMMANDS)):
        text = Programs().run(program, "--help").stdout
        assert all(word in text for word in words)
        assert re.match(rf"{program} \d+\.\d+", Programs().run(program, "--version").stdout)
