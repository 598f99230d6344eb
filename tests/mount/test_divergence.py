"""Whichever bricks are there, they tell one history."""

import contextlib
import os
import shutil

import pytest

from harness import tree
from harness.child import Child
from harness.load import make_tree
from harness.remote import SHORT_LEASE, stopped, verify_once_healed, wait_for_all_links
from harness.support import MIB, NOBODY, fsync_path, noise, wait_until

# With this much to fetch, a brick copies what has changed, and does not replay a journal.
BALLAST = noise(14 * MIB)
each_way_to_heal = pytest.mark.parametrize("ballast", [b"", BALLAST], ids=["replay", "copy"])


@contextlib.contextmanager
def away(brick):
    brick.stop()
    yield
    brick.start()


@pytest.mark.parametrize("first_away", [0, 1])
def test_a_change_that_one_brick_alone_got_is_on_all_or_on_none(new_remote_volume, first_away):
    volume = new_remote_volume(f"confirms=1,multi-write=1,map=234,{SHORT_LEASE}")
    wait_for_all_links(volume.mount())
    (volume.path / "file").write_text("old")
    volume.sync()
    holder, *others = volume.bricks
    with stopped(others):
        writer = Child(lambda: ((volume.path / "file").write_text("new"), fsync_path(volume.path)))
        status = volume.status
        wait_until(lambda: (now := status())["waiting_calls"]
                   and now["bricks"][0]["durable"] == now["stream"]["sent"], "one disk to have it")
        volume.kill()
        for brick in others:
            brick.kill()
    writer.wait()
    volume.clear_dead_mount()
    for brick in others:
        brick.start()

    seen = set()
    for index in (first_away, 2, 1 - first_away):
        with away(volume.bricks[index]):
            seen.add((volume.mount().path / "file").read_text())
            volume.unmount()
    assert seen == {"old" if first_away == 0 else "new"}
    verify_once_healed(volume.mount())


def test_swapping_which_brick_is_away_never_shows_old_contents(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    first, second, third = volume.bricks
    path = volume.path / "file"
    path.write_text("old")
    volume.sync()
    third.stop()
    path.unlink()
    path.write_text("new")
    fsync_path(path)
    first.stop()
    third.start()
    with open(path, "a") as file:
        file.write(", and more")
    fsync_path(path)
    volume.unmount()
    second.stop()
    first.start()
    assert (volume.mount().path / "file").read_text() == "new, and more"
    second.start()
    verify_once_healed(volume)


@each_way_to_heal
def test_no_old_name_comes_back(new_remote_volume, ballast):
    volume = new_remote_volume("brick-timeout=1s,map=234,heal-rate=16M").mount()
    for name in ("renamed", "removed", "replaced"):
        make_tree(volume.path / name)
    volume.sync()
    volume.bricks[0].stop()
    (volume.path / "renamed").rename(volume.path / "removed/inner/moved")
    (volume.path / "removed/inner/moved").rename(volume.path / "moved")
    shutil.rmtree(volume.path / "removed")
    shutil.rmtree(volume.path / "replaced")
    (volume.path / "replaced").write_bytes(ballast)
    expected = tree.snapshot(volume.path)
    volume.remount()
    volume.bricks[0].start()

    def is_healed():
        assert sorted(os.listdir(volume.path)) == ["moved", "replaced"]
        assert not os.path.lexists(volume.path / "renamed")
        return volume.status()["healthy"]

    wait_until(is_healed, "the heal")
    tree.assert_same(volume.verify(), expected, tree.EVERYTHING, "after the heal")


def make_odd_things(top, owner):
    (top / "locked").mkdir()
    (top / "locked/file").write_text("secret")
    os.setxattr(top / "locked/file", "user.note", b"\0" * 3000)
    os.link(top / "locked/file", top / ("n" * 255))
    os.symlink("/no/such/place", top / "dangling")
    os.chown(top / "dangling", owner, owner, follow_symlinks=False)
    os.mkfifo(top / "fifo", 0)
    os.link(top / "fifo", top / "locked/fifo")
    for name in ("locked/file", "locked"):
        (top / name).chmod(0)


@pytest.mark.needs_root
@each_way_to_heal
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_odd_files_heal(new_remote_volume, new_brick, ordinary_user, user, ballast):
    bricks = [new_brick(flags=["--insecure"]) for _ in range(3)]
    for brick in bricks:
        if user == "nobody":
            os.chown(brick.path, NOBODY, NOBODY)
            brick.programs = ordinary_user
        brick.start()
    volume = new_remote_volume(bricks=bricks)
    volume.options = "insecure,confirms=2,brick-timeout=1s,map=234"
    volume.mount()
    with away(bricks[0]):
        make_odd_things(volume.path, 1234)
        (volume.path / "ballast").write_bytes(ballast)
        volume.sync()
    expected = tree.snapshot(volume.path)
    volume.control("status", "--wait")
    assert "0 repaired" in volume.control("scrub").stdout
    tree.assert_same(volume.verify(), expected, tree.EVERYTHING, "from the brick that healed")
