"""Today's programs open the volumes of each release, and speak each version of the protocol."""

import json
import os
import socket
import struct

import pytest

from harness import damage, releases, tree
from harness.releases import FIXTURES, Peer
from harness.support import KIB, finish, noise
from harness.volume import Programs


def each_fixture(pattern):
    paths = sorted(FIXTURES.glob(pattern))
    assert paths, f"{FIXTURES} has no {pattern}"
    return pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])


def pass_off_as_original(brick):
    """A brick knows a copy by the inode in its newest segment's start, and by that file's times."""
    segment = damage.newest_segment(brick)
    with open(segment, "r+b") as file:
        _, frame = struct.unpack("<Q22s", file.read(30))
        assert frame[:6] == struct.pack("<BBI", 1, 3, 28), "it is no start of format 1"
        body = struct.pack("<Q12x", segment.stat().st_ino) + file.read(28)[20:]
        file.seek(0)
        file.write(damage.checksum(frame + body, int(segment.name, 16) << 32) + frame + body)


def assert_scrub_finds_nothing(volume):
    *findings, verdict = volume.control("scrub").stdout.splitlines()
    assert findings == [] and "All is whole" in verdict


def change_old_and_new(top):
    for part in ("indexed", "only-in-journal"):
        with open(top / part / "chunks", "r+b") as file:
            file.seek(60 * KIB)
            file.write(noise(100 * KIB))
        os.setxattr(top / part / "small", "user.text", b"today")
        (top / part / "punched").unlink()
        (top / part / "names").rename(top / part / "a/names")
        (top / part / "new").write_bytes(noise(KIB))


@pytest.mark.needs_root
@each_fixture("volume-*.json")
@pytest.mark.parametrize("is_copy", [False, True], ids=["in-place", "copied"])
def test_a_releases_volume_is_whole_and_takes_changes(new_volume, local, capfd, path, is_copy):
    listing = json.loads(path.read_text())
    bricks = releases.unpack(path.with_suffix(".tar.xz"), local)
    for brick in bricks:
        if not is_copy:
            pass_off_as_original(brick)
        assert "next start will replay" in Programs().run("mwfsctl", "inspect", brick.path).stdout

    volume = new_volume("confirms=3", bricks).mount()
    tree.assert_same(releases.listing_of(volume.path), listing, releases.LISTED, "at first")
    volume.control("status", "--wait")
    assert_scrub_finds_nothing(volume)
    # A brick that could not read its own files would heal, and say so.
    warnings = [line for line in capfd.readouterr().err.splitlines() if "warning" in line]
    assert ["from a copy" in line for line in warnings] == [True] * len(bricks) * is_copy, warnings
    volume.remount()
    tree.assert_same(releases.listing_of(volume.path), listing, releases.LISTED, "after the replay")

    change_old_and_new(volume.path)
    after = volume.verify()
    old_inodes = {item["inode"] for item in listing.values()}
    assert after["indexed/new"]["inode"] not in old_inodes
    assert (volume.path / "indexed/chunks").read_bytes()[60 * KIB:] == noise(100 * KIB)
    assert_scrub_finds_nothing(volume)


def assert_says(peer, speech):
    data = peer.hear()
    what = f"the {speech.speaker}'s {speech.name}"
    for name, recorded, may_differ in speech.fields:
        if isinstance(recorded, str):
            value, data = releases.take_text(data)
        else:
            value, data = data[:len(recorded)], data[len(recorded):]
            assert len(value) == len(recorded), f"{what} ends before {name}"
        assert may_differ or value == recorded, f"{name}, in {what}"
    assert not data, f"{what} is too long"


def play(part, speeches, peer):
    for speech in speeches:
        if speech.speaker == part:
            peer.send(releases.bytes_of(speech))
        else:
            assert_says(peer, speech)


def between(speeches, first, beyond=None):
    names = [speech.name for speech in speeches]
    return speeches[names.index(first):names.index(beyond) if beyond else None]


@each_fixture("handshake-*.txt")
def test_a_brick_answers_a_recorded_mount(new_brick, path):
    brick = new_brick(flags=["--insecure"]).start()
    with brick.connect() as connection:
        play("mount", releases.read_handshake(path), Peer(connection, repeats=False))


@each_fixture("handshake-*.txt")
@pytest.mark.parametrize("finding", ["empty", "a brick"])
def test_a_mount_says_what_a_recorded_brick_expects(new_volume, path, finding):
    """It makes up a new volume's ids, so the recorded brick cannot be the one that it has made."""
    speeches = releases.read_handshake(path)
    if finding == "empty":
        speeches = between(speeches, "preamble", "PRESENT, a brick")
    else:
        speeches = (between(speeches, "preamble", "PRESENT, empty") +
                    between(speeches, "PRESENT, a brick", "OPENED"))
    volume = new_volume(releases.HANDSHAKE_OPTIONS, [])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        mount = volume.programs.start("mwfs", "-f", "-o", volume.options,
                                      "%s:%d" % listener.getsockname(), volume.path)
        try:
            with listener.accept()[0] as connection:
                play("brick", speeches, Peer(connection, repeats=True))
        finally:
            mount.kill()
            print(finish(mount, check=False).stderr)
