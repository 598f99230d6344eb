"""mwfs-brick as a command: how it starts, refuses and ends."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import tree
from harness.support import MIB, assert_refused, finish, noise, wait_until
from harness.volume import DirectoryBrick, Programs

USAGE, FAILED = 2, 1


def assert_does_not_start(brick, status, *words):
    process = Programs().start("mwfs-brick", *brick.arguments())
    wait_until(lambda: process.poll() is not None, "mwfs-brick to refuse")
    result = finish(process, check=False)
    assert_refused(result, status, *words)
    assert result.stderr.startswith("mwfs-brick: ")


def test_help_and_version():
    text = Programs().run("mwfs-brick", "--help").stdout
    assert all(flag in text for flag in ("--listen", "--advertise", "--key", "--insecure"))
    assert re.match(r"mwfs-brick \d+\.\d+", Programs().run("mwfs-brick", "--version").stdout)


@pytest.mark.parametrize("arguments", [
    "", "--insecure .", "--insecure --listen", "--insecure --listen 127.0.0.1 .",
    "--listen unix:{}/socket", "--listen unix:{}/socket . .", "--lisen unix:{}/socket ."], ids=repr)
def test_wrong_usage(local, arguments):
    words = [word.format(local) for word in arguments.split()]
    assert_refused(Programs().run("mwfs-brick", *words, check=False, cwd=local), USAGE)
    assert os.listdir(local) == []


def test_tcp_needs_either_a_key_or_insecure(new_brick, key):
    for flags in ([], ["--key", key, "--insecure"]):
        assert_does_not_start(new_brick(flags=flags), USAGE, "--key", "--insecure")


def test_a_key_file_that_is_missing(new_brick, scratch):
    assert_does_not_start(new_brick(flags=["--key", scratch / "none"]), FAILED, scratch / "none")


def test_a_directory_that_is_missing_or_holds_other_files(new_brick):
    brick = new_brick()
    brick.path.rmdir()
    assert_does_not_start(brick, FAILED, brick.path)
    brick.path.mkdir()
    (brick.path / "precious").write_bytes(b"data")
    untouched = tree.snapshot(brick.path)
    assert_does_not_start(brick, FAILED, brick.path, "empty")
    tree.assert_same(tree.snapshot(brick.path), untouched, tree.COPIED, "after the refusal")


def test_a_directory_that_another_daemon_serves(new_remote_volume, new_brick):
    first, second = new_brick().start(), new_brick()
    second.path = first.path
    assert_does_not_start(second, FAILED, first.path, "use")
    volume = new_remote_volume("confirms=1", [first]).mount()
    assert_does_not_start(second, FAILED, first.path, "use")
    volume.verify()


def test_a_directory_is_opened_by_a_mount_or_served_but_not_both(new_volume, new_brick):
    brick = new_brick()
    volume = new_volume("timeout=1s", [DirectoryBrick(brick.path)]).mount()
    assert_does_not_start(brick, FAILED, brick.path, "use")
    volume.unmount()
    brick.start()
    assert_refused(volume.mount_in_background(check=False), FAILED, brick.path)


@pytest.mark.parametrize("at", ["127.0.0.1", "unix"])
def test_an_address_is_held_by_a_live_daemon_and_not_by_a_dead_one(new_brick, at):
    first, second = new_brick(at).start(), new_brick(at)
    second.listen = first.listen
    assert_does_not_start(second, FAILED, first.listen.removeprefix("unix:"))
    first.kill()
    second.start()


def test_a_unix_socket_is_private_and_goes_with_its_daemon(new_brick):
    brick = new_brick("unix", []).start()
    socket = Path(brick.listen.removeprefix("unix:"))
    assert socket.stat().st_mode & 0o777 == 0o600
    brick.stop()
    assert not socket.exists()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT], ids=lambda ending: ending.name)
def test_a_signal_ends_a_brick_in_use_with_status_0(new_remote_volume, ending):
    volume = new_remote_volume().mount()
    (volume.path / "file").write_bytes(noise(4 * MIB))
    for brick in volume.bricks:
        brick.daemon.signal(ending)
    assert [brick.daemon.wait() for brick in volume.bricks] == [0] * 3
    for brick in volume.bricks:
        brick.start()
    volume.control("status", "--wait")
    volume.verify()
    assert (volume.path / "file").read_bytes() == noise(4 * MIB)
