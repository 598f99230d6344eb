"""Replacing, adding and removing bricks while mounted, and mounting again afterwards."""

import shutil
import signal

import pytest

from harness import tree
from harness.load import Writer, make_tree
from harness.remote import states, verify_once_healed, wait_for_states
from harness.support import KIB, MIB, assert_refused, finish, noise, wait_until
from harness.volume import DirectoryBrick

DATA = noise(8 * MIB)


@pytest.fixture(params=["directory", "daemon"])
def empty_brick(request, new_brick):
    """Makes empty bricks of one kind."""
    def make():
        brick = new_brick()
        return brick.start() if request.param == "daemon" else DirectoryBrick(brick.path)

    return make


@pytest.fixture
def filled_volume(new_remote_volume, empty_brick):
    def make(options="", count=3):
        volume = new_remote_volume(options, [empty_brick() for _ in range(count)]).mount()
        make_tree(volume.path / "tree")
        return volume

    return make


def start_change(volume, command, *operands):
    return volume.programs.start("mwfsctl", command, volume.path, *operands)


def change(volume, command, *operands, leaving):
    """`leaving` are the members afterwards, by their numbers."""
    last_line = finish(start_change(volume, command, *operands)).stdout.splitlines()[-1]
    assert last_line.split()[-1] == ",".join(brick.address for brick in leaving.values())
    assert members(volume) == {number: brick.address for number, brick in leaving.items()}
    volume.bricks = list(leaving.values())


def members(volume):
    return {brick["number"]: brick["address"] for brick in volume.status()["bricks"]}


def test_a_brick_is_replaced_under_a_writer(filled_volume, empty_brick):
    volume = filled_volume()
    first, _, third = volume.bricks
    new = empty_brick()
    writer = Writer(volume.path / "file", DATA, KIB)
    writer.wait_for_bytes(MIB)
    change(volume, "replace-brick", 2, new.address, leaving={1: first, 2: new, 3: third})
    writer.result()
    verify_once_healed(volume)
    assert (volume.path / "file").read_bytes() == DATA
    assert not volume.status()["source_is_outdated"]


def test_numbers_keep_their_gaps_as_a_volume_shrinks_and_grows(filled_volume, empty_brick):
    volume = filled_volume("confirms=1")
    _, second, third = volume.bricks
    change(volume, "remove-brick", 1, leaving={2: second, 3: third})
    change(volume, "remove-brick", 2, leaving={3: third})
    assert_refused(finish(start_change(volume, "remove-brick", 3), check=False), 1, "only")
    (volume.path / "file").write_bytes(DATA[:MIB])
    volume.verify()
    new = empty_brick()
    change(volume, "add-brick", new.address, leaving={1: new, 3: third})
    assert "file" in verify_once_healed(volume)


def test_a_mount_with_the_old_source_finds_the_new_brick_and_says_so(filled_volume, empty_brick):
    volume = filled_volume("confirms=3")
    first, old, third = before = volume.bricks
    new = empty_brick()
    change(volume, "replace-brick", 2, new.address, leaving={1: first, 2: new, 3: third})
    volume.unmount()

    after, volume.bricks = volume.bricks, before
    warnings = volume.mount_in_background().stderr
    assert f"{old.address} has been removed" in warnings and f"found at {new.address}" in warnings
    assert ",".join(brick.address for brick in after) in volume.control("status", "--wait").stdout
    (volume.path / "file").write_bytes(b"data")
    volume.sync()
    assert (new.path / "file").exists() and not (old.path / "file").exists()


def test_a_brick_that_was_removed_while_away_makes_no_majority(new_volume, scratch):
    volume = new_volume(bricks=4).mount()
    volume.unmount()
    first, second, third, away = volume.bricks
    volume.bricks = [first, second, third]
    volume.mount()
    change(volume, "remove-brick", 4, leaving={1: first, 2: second, 3: third})
    volume.unmount()
    volume.bricks = [away, first]
    assert_refused(volume.mount_in_background(check=False), 1, f"{away.address} has been removed")


def test_a_new_disk_takes_the_place_of_the_old_one(new_volume):
    """With all three needed, this is also what lets the waiting writer go on."""
    volume = new_volume("confirms=3").mount()
    make_tree(volume.path / "tree")
    volume.unmount()
    swapped = volume.bricks[0]
    shutil.rmtree(swapped.path)
    swapped.path.mkdir()
    volume.mount()
    writer = Writer(volume.path / "file", DATA[:MIB // 2])
    volume.wait_for_waiting_calls()
    change(volume, "replace-brick", 1, swapped.address, leaving=dict(enumerate(volume.bricks, 1)))
    writer.result()
    assert verify_once_healed(volume)["file"]["size"] == MIB // 2


def test_daemons_that_missed_a_change_learn_of_it(new_remote_volume, new_brick):
    volume = new_remote_volume("brick-timeout=1s", bricks=5).mount()
    *others, late, removed = volume.bricks
    late.stop()
    removed.stop()
    wait_for_states(volume, *["in-service"] * 3, "absent", "absent")
    change(volume, "remove-brick", 5, leaving=dict(enumerate([*others, late], 1)))
    (volume.path / "file").write_bytes(b"data")
    removed.start()
    late.start()
    wait_until(lambda: any("has been removed" in line for line in removed.log_lines()), "the news")
    verify_once_healed(volume)
    assert not (removed.path / "file").exists()


def test_ctrl_c_calls_a_change_off_and_a_later_one_goes_on_from_there(filled_volume, empty_brick):
    volume = filled_volume("heal-rate=256K")
    (volume.path / "file").write_bytes(DATA * 2)
    volume.sync()
    before, new = members(volume), empty_brick()
    command = start_change(volume, "add-brick", new.address)
    wait_until(lambda: ((volume.status()["change"] or {}).get("heal") or {}).get("left_bytes"),
               "status to show the filling")
    assert f"{new.address} is becoming brick 4" in volume.control("status", check=False).stdout
    assert_refused(finish(start_change(volume, "remove-brick", 1), check=False), 1, "under way")
    command.send_signal(signal.SIGINT)
    result = finish(command, check=False)
    assert result.returncode == 1 and "called off" in result.stderr
    assert members(volume) == before and volume.status()["healthy"]

    volume.options += ",heal-rate=0"
    volume.remount()
    change(volume, "add-brick", new.address, leaving=dict(enumerate([*volume.bricks, new], 1)))
    verify_once_healed(volume)


def test_an_unmount_calls_a_change_off(new_volume, local):
    volume = new_volume("heal-rate=4K").mount()
    (volume.path / "file").write_bytes(DATA)
    volume.sync()
    command = start_change(volume, "add-brick", local)
    wait_until(lambda: volume.status()["change"], "the change to begin")
    volume.remount()
    assert finish(command, check=False).returncode == 1
    assert states(volume) == ["in-service"] * 3


def test_a_change_that_cannot_be_made_is_refused_and_touches_nothing(new_volume, local, scratch):
    volume, other = new_volume("confirms=3").mount(), new_volume().mount()
    other.unmount()
    (volume.path / "inner").mkdir()
    volume.sync()
    (local / "empty").mkdir()
    untouched = tree.snapshot(local)
    for status, word, *arguments in [
            (1, "no brick 7", "replace-brick", 7, local / "empty"),
            (1, "confirms=2", "remove-brick", 1),
            (1, "does not exist", "add-brick", local / "missing"),
            (1, "other files", "add-brick", local),
            (1, "another volume", "add-brick", other.bricks[0].address),
            (1, "is brick 2", "replace-brick", 1, volume.bricks[1].address),
            (1, "inside the mount point", "add-brick", volume.path / "inner"),
            (1, "inside the mount point", "add-brick", f"unix:{volume.path}/socket"),
            (1, "inside brick", "add-brick", volume.bricks[0].path / "inner"),
            (1, "comma", "add-brick", local / "a,b"),
            (1, "key=FILE", "add-brick", "127.0.0.1:7411"),
            (1, "cannot be reached", "add-brick", f"unix:{scratch}/nobody-listens"),
            (1, "no change", "cancel-change"),
            (2, "number", "remove-brick", "first"),
            (2, "missing BRICK", "replace-brick", 1),
            (2, "port", "add-brick", "host:")]:
        assert_refused(finish(start_change(volume, *arguments), check=False), status, word)
    tree.assert_same(tree.snapshot(local), untouched, tree.COPIED, "after the refusals")
    assert list(volume.verify()) == ["inner"]
