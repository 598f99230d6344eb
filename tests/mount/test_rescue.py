"""mwfsctl inspect and recover, which work on bricks with no mount."""

import contextlib
import errno
import os
import shutil
import signal
import stat

import pytest

from harness import damage, tree
from harness.remote import wait_for_all_links
from harness.support import (KIB, MIB, assert_refused, fails_with, fsync_path, noise,
                             read_uncached, run, wait_until)
from harness.volume import DirectoryBrick, Programs

REMEMBERED_STREAMS = 16
EACH_BRICK_DIRECTLY = "multi-write=3"


def mwfsctl(*arguments, check=False):
    return Programs().run("mwfsctl", *arguments, check=check)


def recover(volume, *bricks):
    """Leaves the volume with only those bricks, and returns what was printed."""
    volume.bricks, volume.options = list(bricks), None
    return mwfsctl("recover", "--force", *(brick.path for brick in bricks), check=True).stdout


def fill_and_unmount(volume):
    damage.populate(volume.path)
    expected = tree.snapshot(volume.path)
    volume.unmount()
    return expected


def assert_serves(volume, expected, fields=tree.COPIED):
    volume.mount().control("status", "--wait")
    tree.assert_same(tree.snapshot(volume.path), expected, fields, "after recovery")
    (volume.path / "dir/later").write_bytes(noise(10 * KIB))
    volume.verify()


def test_inspect_tells_whose_brick_it_is_and_changes_nothing(volume):
    brick = volume.bricks[1]
    in_use = mwfsctl("inspect", brick.path)
    assert in_use.returncode == 1 and f"process {volume.daemon.pid}" in in_use.stdout
    damage.populate(volume.path)
    volume.sync()
    volume.kill()
    volume.clear_dead_mount()
    before = damage.fingerprint(brick)
    text = mwfsctl("inspect", brick.path, check=True).stdout
    assert "brick 2" in text and "of 3 bricks" in text and "stream 1" in text
    assert text.endswith("It is whole.\n") and damage.fingerprint(brick) == before


def test_inspect_names_damage_and_its_cure(volume):
    fill_and_unmount(volume)
    brick = volume.bricks[0]
    steps = [(lambda _: damage.flip_byte(brick.path / "link", 200 * KIB), "mwfsctl scrub"),
             (damage.spoil_journal, "older than the index"),
             (damage.spoil_index, "the index has lost"),
             (damage.spoil_identity, "mwfsctl replace-brick")]
    for harm, words in steps:
        harm(brick)
        result = mwfsctl("inspect", brick.path)
        assert result.returncode == 1 and words in result.stdout and "not whole" in result.stdout
        assert ("bad file" in result.stdout) == ("sound" in result.stdout)
    damage.raise_format(brick)
    assert_refused(mwfsctl("inspect", brick.path), 1, brick.path, "newer mwfs")
    assert_refused(mwfsctl("inspect", volume.path), 1, volume.path, "not a brick")


def test_recover_keeps_what_the_last_brick_had_committed(volume):
    damage.populate(volume.path)
    fsync_path(volume.path / "link")
    expected = tree.snapshot(volume.path)
    volume.sync()
    volume.kill()
    volume.clear_dead_mount()
    first, _, last = volume.bricks
    before = damage.fingerprint(last)
    plan = mwfsctl("recover", last.path)
    assert plan.returncode == 1 and "--force" in plan.stderr
    assert "may be lost" in plan.stdout and "(1, 2)" in plan.stdout
    assert damage.fingerprint(last) == before

    recover(volume, last)
    assert "recovered from" in mwfsctl("inspect", last.path, check=True).stdout
    assert_serves(volume, expected, tree.COPIED + ("inode",))
    volume.unmount()
    assert_refused(mwfsctl("recover", last.path, first.path), 1, "different volumes")


@pytest.mark.parametrize("case", ["older is damaged", "newer is damaged", "older is far behind"])
def test_survivors_end_as_the_newest_of_them(volume, scratch, case):
    older, newer, _ = volume.bricks
    (volume.path / "removed").write_text("old")
    volume.unmount()
    run("cp", "-a", older.path, scratch / "backup")
    (volume.mount().path / "removed").unlink()
    for _ in range(REMEMBERED_STREAMS if case == "older is far behind" else 1):
        volume.remount()
    expected = fill_and_unmount(volume)
    shutil.rmtree(older.path)
    (scratch / "backup").rename(older.path)
    sound_index = damage.private(newer, "index").read_bytes()
    damage.spoil_index(older if case == "older is damaged" else newer)
    if case == "older is far behind":
        assert_refused(mwfsctl("recover", "--force", older.path, newer.path), 1, newer.path,
                       "later changes")
        damage.private(newer, "index").write_bytes(sound_index)
    assert "heals from the others" in recover(volume, older, newer)
    assert_serves(volume, expected)


@pytest.mark.parametrize("harm", [damage.spoil_index, damage.remove_index])
def test_lost_index_is_salvaged_from_the_plain_tree(volume, harm):
    (volume.path / "unnamed").write_text("still here")
    volume.remount()
    expected = fill_and_unmount(volume)
    bricks = volume.bricks[:2]
    for brick in bricks:
        harm(brick)
        (brick.path / "unnamed").unlink()
    assert "1 file that had no name in /recovered-" in recover(volume, *bricks)
    shelter, = volume.mount().path.glob("recovered-*")
    next(shelter.iterdir()).rename(volume.path / "unnamed")
    shelter.rmdir()
    volume.unmount()
    assert_serves(volume, expected, tree.COPIED + ("link_count", "blocks"))


def test_a_salvage_goes_on_past_the_shelter_of_one_that_was_cut_short(volume):
    (volume.path / "unnamed").write_text("still here")
    volume.unmount()
    brick = volume.bricks[0]
    damage.remove_index(brick)
    (brick.path / "unnamed").unlink()
    for stream in range(10):
        (brick.path / f"recovered-{stream}").mkdir()
    recover(volume, brick)
    sheltered, = volume.mount().path.glob("recovered-*/*")
    assert sheltered.read_text() == "still here"


@pytest.mark.needs_root
def test_salvage_keeps_what_only_the_old_index_knows(volume):
    os.mknod(volume.path / "device", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    (volume.path / "program").write_bytes(noise(8 * KIB))
    (volume.path / "program").chmod(0o4755)
    os.setxattr(volume.path / "program", "user.note", b"kept")
    (volume.path / "rotten").write_bytes(noise(8 * KIB))
    expected = fill_and_unmount(volume)
    brick = volume.bricks[0]
    damage.remove_journal(brick)
    damage.spoil_identity(brick)
    damage.flip_byte(brick.path / "rotten", 5)
    recover(volume, brick)
    volume.mount()
    with fails_with(errno.EIO):
        read_uncached(volume.path / "rotten")
    (volume.path / "rotten").unlink()
    del expected["rotten"]
    tree.assert_same(tree.snapshot(volume.path), expected, tree.COPIED, "after a salvage")


def test_interrupted_recovery_is_refused_until_it_is_finished(volume):
    expected = fill_and_unmount(volume)
    brick = volume.bricks[0]
    damage.remove_index(brick)
    # With no room for files it gets no further than marking the brick.
    cut_short = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@"', "sh",
                    *Programs().command("mwfsctl", "recover", "--force", brick.path), check=False)
    assert cut_short.returncode == 1
    assert "recover` on it again" in mwfsctl("inspect", brick.path).stdout
    assert "recover` on it again" in volume.mount().control("status", check=False).stdout
    volume.unmount()
    recover(volume, brick)
    assert_serves(volume, expected)


def test_recover_refuses_what_is_not_a_set_of_survivors(volume, scratch):
    first, second, third = (brick.path for brick in volume.bricks)
    assert_refused(mwfsctl("recover", "--force", first), 1, first, "in use")
    volume.unmount()
    (scratch / "alias").symlink_to(first)
    damage.spoil_identity(volume.bricks[2])
    before = [damage.fingerprint(brick) for brick in volume.bricks]
    for paths, words in [((first, scratch / "alias"), "the same brick"),
                         ((first, scratch / "missing"), "does not exist"),
                         ((first, second, volume.path), "not a brick"),
                         ((first, third), "lost its identity")]:
        assert_refused(mwfsctl("recover", "--force", *paths), 1, paths[-1], words)
    assert_refused(mwfsctl("recover", "--force"), 2, "DIRECTORY")
    assert [damage.fingerprint(brick) for brick in volume.bricks] == before


def test_of_two_damaged_survivors_the_one_with_checksums_leads(new_volume):
    volume = new_volume(bricks=2).mount()
    expected = fill_and_unmount(volume)
    rotten, other = volume.bricks
    damage.spoil_index(rotten)
    damage.flip_byte(rotten.path / "link", 5000)
    damage.spoil_journal(other)
    recover(volume, rotten, other)
    assert_serves(volume, expected)


def test_a_survivor_whose_age_is_unknown_is_not_overwritten(volume):
    fill_and_unmount(volume)
    unknown, sound, _ = volume.bricks
    damage.spoil_index(unknown)
    damage.remove_journal(unknown)
    result = mwfsctl("recover", "--force", unknown.path, sound.path)
    assert result.returncode == 1 and "may have later changes" in result.stderr


@pytest.mark.needs_root
@pytest.mark.parametrize("blocked", [0, 1])
def test_a_recovery_of_two_that_stops_half_way_can_be_repeated(volume, blocked):
    expected = fill_and_unmount(volume)
    bricks = volume.bricks[:2]
    damage.spoil_index(bricks[0])
    identity = damage.private(bricks[blocked], "identity")
    run("chattr", "+i", identity)
    cut_short = mwfsctl("recover", "--force", *(brick.path for brick in bricks))
    run("chattr", "-i", identity)
    assert cut_short.returncode == 1
    recover(volume, *bricks)
    assert_serves(volume, expected)


def test_inspect_names_a_file_that_has_left_the_plain_tree(volume):
    fill_and_unmount(volume)
    (volume.bricks[0].path / "sparse").unlink()
    result = mwfsctl("inspect", volume.bricks[0].path)
    assert result.returncode == 1 and "/sparse" in result.stdout


def crash_with_early_data(volume):
    """Only the first brick gets an append to dir/bulk, and then an overwrite, and commits neither.

    Returns the bricks as directories, and what the file would have become.
    """
    start, appended, overwritten = noise(MIB), noise(64 * KIB, seed=1), b"overwritten"
    first, *others = wait_for_all_links(volume.mount()).bricks
    (volume.path / "dir").mkdir()
    (volume.path / "dir/small").write_text("small")
    fd = os.open(volume.path / "dir/bulk", os.O_WRONLY | os.O_CREAT)
    os.write(fd, start)
    volume.sync()
    for brick in others:
        brick.daemon.signal(signal.SIGSTOP)
    os.write(fd, appended)
    wait_until(lambda: (first.path / "dir/bulk").read_bytes() == start + appended, "early data")
    os.pwrite(fd, overwritten, MIB)
    wait_until(lambda: overwritten in damage.newest_segment(first).read_bytes(), "the overwrite")
    volume.kill()
    for brick in volume.bricks:
        brick.kill()
    with contextlib.suppress(OSError):
        os.close(fd)
    volume.clear_dead_mount()
    return ([DirectoryBrick(brick.path) for brick in volume.bricks],
            start + overwritten + appended[len(overwritten):])


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 0, 2)], ids=str)
def test_recover_outlasts_early_data_that_its_replay_overwrites(new_remote_volume, order):
    volume = new_remote_volume(EACH_BRICK_DIRECTLY)
    bricks, expected = crash_with_early_data(volume)
    recover(volume, *(bricks[k] for k in order))
    volume.mount().control("status", "--wait")
    assert (volume.path / "dir/bulk").read_bytes() == expected
    volume.verify()


def test_salvage_names_the_files_that_may_have_early_data(new_remote_volume):
    bricks, _ = crash_with_early_data(new_remote_volume(EACH_BRICK_DIRECTLY))
    damage.remove_index(bricks[0])
    warnings = mwfsctl("recover", "--force", bricks[0].path, check=True).stderr
    assert "/dir/bulk" in warnings and "/dir/small" not in warnings
