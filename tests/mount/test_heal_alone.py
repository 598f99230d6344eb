"""Healing needs no command, and between daemons no mount."""

from harness import tree
from harness.load import make_tree
from harness.remote import verify_once_healed, wait_for_all_links
from harness.support import MIB, noise, wait_until

# Too much to be fetched from a journal.
DATA = noise(20 * MIB)


def miss_changes(volume, brick):
    """Returns what the volume holds once it has gone on without the brick."""
    make_tree(wait_for_all_links(volume).path / "before")
    volume.sync()
    brick.kill()
    (volume.path / "before").rename(volume.path / "renamed")
    (volume.path / "renamed/large").unlink()
    (volume.path / "file").write_bytes(DATA)
    volume.sync()
    return tree.snapshot(volume.path)


def test_daemons_heal_each_other_with_no_mount_after_all_have_restarted(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    away, *others = volume.bricks
    expected = miss_changes(volume, away)
    volume.unmount()
    for brick in others:
        brick.stop()
    for brick in volume.bricks:
        brick.start()
    wait_until(lambda: tree.plain_tree_shows(away.path, expected), "the brick to heal")


def test_status_follows_a_slow_heal_which_goes_on_after_a_restart(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    away = volume.bricks[0]
    miss_changes(volume, away)
    flags = away.flags
    away.flags = [*flags, "--heal-rate", "1M"]
    away.start()

    def measured_heal():
        brick = volume.status()["bricks"][0]
        return brick["heal"] and brick["heal"]["seconds_left"] and brick

    brick = wait_until(measured_heal, "status to show the time left")
    assert brick["state"] == "healing"
    assert brick["heal"]["done_bytes"] > 0 < brick["heal"]["left_bytes"] <= len(DATA)
    for_people = volume.control("status", check=False)
    assert for_people.returncode == 1 and "Progress:" in for_people.stdout

    away.kill()
    away.flags = flags
    away.start()
    verify_once_healed(volume)
