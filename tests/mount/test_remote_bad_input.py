"""A mount that cannot use a remote brick names it and the cause. A bad link ends alone."""

import contextlib
import os
import re
import socket
import time

import pytest

from harness import tree
from harness.mock import MockServer, frame_header, preamble, read_to_end
from harness.remote import PATIENT, wait_for_all_links
from harness.support import MIB, assert_refused, noise, wait_until
from harness.volume import DirectoryBrick, Programs

USAGE, FAILED = 2, 1
# Ample for a link to be tried on a busy machine.
BRIEF = "timeout=2s"


def assert_mount_fails(volume, *words, status=FAILED):
    assert_refused(volume.mount_in_background(check=False), status, *words)
    assert not volume.is_mounted()


def assert_not_made_bricks(bricks):
    assert [os.listdir(brick.path) for brick in bricks] == [[]] * len(bricks)


@pytest.fixture
def other_key(scratch):
    Programs().run("mwfsctl", "keygen", scratch / "other-key")
    return scratch / "other-key"


def test_a_wrong_key(new_remote_volume, new_brick, other_key):
    stranger = new_brick(flags=["--key", other_key]).start()
    volume = new_remote_volume(BRIEF, [new_brick().start(), stranger, new_brick().start()])
    assert_mount_fails(volume, stranger.address, "key")
    assert_not_made_bricks(volume.bricks)
    wait_until(lambda: any("key" in line for line in stranger.log_lines()), "the brick's log")


@pytest.mark.parametrize("keyed", ["mount", "brick"])
def test_a_key_on_one_side_only(new_volume, new_brick, key, keyed):
    brick = new_brick(flags=["--key", key] if keyed == "brick" else ["--insecure"]).start()
    option = f"key={key}" if keyed == "mount" else "insecure"
    assert_mount_fails(new_volume(f"{option},{BRIEF}", [brick]), brick.address, "key")
    assert_not_made_bricks([brick])


def test_tcp_with_neither_key_nor_insecure(new_volume, new_brick):
    assert_mount_fails(new_volume("", [new_brick()]), "key", "insecure", status=USAGE)


def test_a_key_file_that_is_missing_or_holds_no_key(new_volume, new_brick, scratch):
    path = scratch / "no-key"
    volume = new_volume(f"key={path}", [new_brick()])
    assert_mount_fails(volume, path)
    for text in ("", "secret\n"):
        path.write_text(text)
        path.chmod(0o600)
        assert_mount_fails(volume, path, "keygen")


def test_a_key_file_that_an_editor_has_touched(new_remote_volume, new_brick, key):
    original = key.read_bytes()
    bricks = [new_brick().start(), new_brick().start()]
    key.write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n") + b"\r\n")
    bricks.append(new_brick().start())
    volume = new_remote_volume(bricks=bricks)
    assert volume.mount_in_background().stderr == ""
    wait_for_all_links(volume)


def test_a_key_that_others_can_read_draws_a_warning(new_remote_volume, new_brick, key):
    def warns(lines):
        return any("warning" in line and str(key) in line for line in lines)

    discreet = new_brick().start()
    key.chmod(0o644)
    volume = new_remote_volume(bricks=[discreet, new_brick().start()])
    assert warns(volume.mount_in_background().stderr.splitlines())
    assert [warns(brick.log_lines()) for brick in volume.bricks] == [False, True]


def test_keygen_makes_a_private_file_and_replaces_none(key, other_key):
    assert key.stat().st_mode & 0o777 == 0o600 and key.read_bytes() != other_key.read_bytes()
    before = key.read_bytes()
    assert_refused(Programs().run("mwfsctl", "keygen", key, check=False), FAILED, key)
    assert key.read_bytes() == before


@pytest.mark.parametrize("address", [
    "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "[::1:7411", "unix:"])
def test_a_malformed_address(new_remote_volume, address):
    assert_mount_fails(new_remote_volume(BRIEF, [DirectoryBrick(address)]), address, status=USAGE)


@pytest.mark.parametrize("greeting, words", [
    (b"SSH-2.0-OpenSSH_9.2\r\n", ["mwfs", "protocol"]),
    (preamble(version=200, tls=True, dialed=False), ["version", "200", "upgrade"]),
    (b"", [])], ids=["another-protocol", "another-version", "silence"])
def test_a_server_that_is_no_brick(new_remote_volume, greeting, words):
    with MockServer(greeting) as server:
        assert_mount_fails(new_remote_volume(f"{BRIEF},confirms=1", [server]),
                           server.address, *words)


def test_with_no_brick_up_the_mount_fails_after_its_timeout(new_remote_volume, new_brick):
    volume = new_remote_volume("timeout=1s", [new_brick(), new_brick()])
    started = time.monotonic()
    assert_mount_fails(volume, volume.bricks[0].address, "refused")
    assert time.monotonic() - started >= 1


def test_another_volumes_brick_is_refused_by_name_and_the_rest_serve(new_remote_volume):
    volume, other = new_remote_volume("brick-timeout=1s").mount(), new_remote_volume().mount()
    (other.path / "theirs").write_bytes(b"data")
    volume.unmount()
    other.unmount()
    stranger = volume.bricks[0] = other.bricks[0]
    untouched = tree.snapshot(stranger.path, leave_out=[".mwfs"])

    assert stranger.address in volume.mount_in_background().stderr
    (volume.path / "ours").write_bytes(noise(MIB))
    volume.sync()
    status = volume.status()
    [refused] = status["refused"]
    assert refused["address"] == stranger.address and "volume" in refused["reason"]
    assert [brick["state"] for brick in status["bricks"]] == ["absent", "in-service", "in-service"]
    assert (volume.bricks[1].path / "ours").read_bytes() == noise(MIB)
    tree.assert_same(tree.snapshot(stranger.path, leave_out=[".mwfs"]), untouched, tree.COPIED,
                     "the stranger")
    assert list(other.mount().verify()) == ["theirs"]


def second_address(brick):
    return DirectoryBrick(brick.address.replace("127.0.0.1", "localhost"))


def test_a_new_brick_under_two_addresses(new_remote_volume, new_brick):
    bricks = [new_brick().start(), new_brick().start()]
    alias = second_address(bricks[0])
    assert_mount_fails(new_remote_volume(BRIEF, [*bricks, alias]), alias.address, bricks[0].address)
    assert_not_made_bricks(bricks)


def test_one_brick_under_two_addresses_is_no_majority(new_remote_volume, new_brick):
    volume = new_remote_volume().mount()
    volume.unmount()
    volume.bricks[1:] = [second_address(volume.bricks[0]), new_brick()]
    volume.options += f",{BRIEF}"
    assert_mount_fails(volume)


def send_and_see_it_closed(brick, data):
    """Returns the client's address. A client with nothing to send leaves its end open."""
    with brick.connect() as connection:
        client = "%s:%d" % connection.getsockname()
        with contextlib.suppress(OSError):  # the brick need not wait for all of it
            if data:
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
        read_to_end(connection)
    return client


@pytest.mark.parametrize("flag, clients", [
    ("--key", [(b"GET / HTTP/1.1\r\n\r\n", "protocol"),
               (preamble(version=200, tls=True), "version"),
               (preamble(tls=True) + noise(MIB), "TLS"),
               (b"", "handshake")]),
    ("--insecure", [(noise(MIB), "protocol"),
                    (preamble() + frame_header(2 ** 31), "oversized"),
                    (preamble() + frame_header(2) + b"\1\1", "checksum"),
                    (preamble() + frame_header(2), "closed|reset")])], ids=["tls", "insecure"])
def test_a_client_that_is_no_mount_loses_its_link_alone(new_volume, new_brick, key, flag, clients):
    flags, option = ([flag, key], f"key={key}") if flag == "--key" else ([flag], "insecure")
    bricks = [new_brick(flags=flags).start() for _ in range(3)]
    volume = wait_for_all_links(new_volume(f"{option},confirms=3,{PATIENT}", bricks).mount())
    for number, (data, cause) in enumerate(clients):
        lines_before = len(bricks[0].log_lines())
        client = send_and_see_it_closed(bricks[0], data)
        (volume.path / str(number)).write_bytes(noise(MIB))
        volume.sync()
        [line] = bricks[0].log_lines()[lines_before:]
        assert client in line and re.search(cause, line)
    assert volume.status()["counters"]["blocks_resent"] == 0
    volume.verify()
