"""Modes, owners, set-id bits and file capabilities."""

import errno
import itertools
import os
import struct

import pytest

from harness.linux import fallocate
from harness.oracle import like_local
from harness.support import acting_as, fails_with, mode_of, opened

pytestmark = pytest.mark.needs_root

ALICE, BOB, STAFF = 1001, 1002, 2001
# Revision 2 of the format, granting CAP_NET_BIND_SERVICE.
CAPABILITY = struct.pack("<5I", 0x02000000, 1 << 10, 0, 0, 0)


def through(flags, change=lambda fd: None):
    def open_and_change(path):
        with opened(path, flags) as fd:
            change(fd)
    return open_and_change


def write_a_byte(fd):
    os.write(fd, b"x")


CHANGES = {
    "write-O_WRONLY": through(os.O_WRONLY, write_a_byte),
    "write-O_RDWR": through(os.O_RDWR, write_a_byte),
    "write-O_APPEND": through(os.O_RDWR | os.O_APPEND, write_a_byte),
    "open-O_WRONLY-O_TRUNC": through(os.O_WRONLY | os.O_TRUNC),
    "open-O_RDWR-O_TRUNC": through(os.O_RDWR | os.O_TRUNC),
    "ftruncate": through(os.O_WRONLY, lambda fd: os.ftruncate(fd, 1)),
    "truncate": lambda path: os.truncate(path, 1),
    "fallocate": through(os.O_WRONLY, lambda fd: fallocate(fd, 0, 0, 10000)),
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES.keys())


def make_file(path, mode, owner=ALICE, group=STAFF):
    path.write_bytes(b"data")
    os.chown(path, owner, group)
    path.chmod(mode)
    return path


@like_local
def test_other_users_are_held_to_the_mode(root):
    file = make_file(root / "file", 0o640)
    with acting_as(BOB, groups=[STAFF]):
        assert file.read_bytes() == b"data"
        with fails_with(errno.EACCES):
            file.write_bytes(b"")
        with fails_with(errno.EPERM):
            file.chmod(0o666)
    with acting_as(BOB):
        for call in (file.read_bytes, file.unlink, (root / "new").touch):
            with fails_with(errno.EACCES):
                call()


@like_local
def test_new_files_belong_to_their_maker_and_obey_the_umask(root):
    shared = root / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    usual = os.umask(0o027)
    try:
        with acting_as(ALICE, STAFF):
            (shared / "file").touch()
            (shared / "directory").mkdir()
            (shared / "link").symlink_to("file")
    finally:
        os.umask(usual)
    assert (mode_of(shared / "file"), mode_of(shared / "directory")) == (0o640, 0o750)
    for path in shared.iterdir():
        assert (path.lstat().st_uid, path.lstat().st_gid) == (ALICE, STAFF)
    with acting_as(BOB), fails_with(errno.EPERM):
        (shared / "file").unlink()


@like_local
def test_a_set_group_id_directory_is_written_through_a_supplementary_group(root):
    shared = root / "shared"
    shared.mkdir()
    os.chown(shared, 0, STAFF)
    shared.chmod(0o2770)
    with acting_as(ALICE, groups=[STAFF]):
        (shared / "inner").mkdir()
        with opened(shared / "inner/file", os.O_WRONLY | os.O_CREAT, 0o2755):
            pass
        (shared / "text").write_bytes(b"data")
    assert (mode_of(shared / "inner"), mode_of(shared / "inner/file")) == (0o2755, 0o2755)
    assert os.stat(shared / "inner/file").st_gid == os.stat(shared / "text").st_gid == STAFF


@like_local
def test_a_user_writes_truncates_and_syncs_a_file_made_read_only(root):
    (root / "home").mkdir()
    os.chown(root / "home", ALICE, ALICE)
    with acting_as(ALICE):
        with opened(root / "home/file", os.O_RDWR | os.O_CREAT, 0o444) as fd:
            os.write(fd, b"0123456789")
            os.ftruncate(fd, 4)
            os.fsync(fd)
        with fails_with(errno.EACCES):
            os.truncate(root / "home/file", 0)
    assert (root / "home/file").read_bytes() == b"0123"


@like_local
def test_modes_and_owners_of_every_kind_are_kept(root):
    for mode in (0, 0o111, 0o4755, 0o2755, 0o7777):
        make_file(root / f"file-{mode:o}", mode, owner=4_000_000_000)
        (root / f"directory-{mode:o}").mkdir()
        (root / f"directory-{mode:o}").chmod(mode)
        (root / f"directory-{mode:o}/inside").touch()
    (root / "link").symlink_to("file-0")
    os.lchown(root / "link", BOB, -1)
    assert (os.lstat(root / "link").st_uid, os.stat(root / "link").st_uid) == (BOB, 4_000_000_000)


@each_change
@like_local
def test_a_users_change_clears_set_id_bits_and_roots_does_not(root, change):
    cases = [(ALICE, 0o6777, 0o777), (BOB, 0o6777, 0o777), (ALICE, 0o2666, 0o2666),
             (0, 0o6777, 0o6777)]
    for number, (user, before, after) in enumerate(cases):
        file = make_file(root / str(number), before)
        with acting_as(user, groups=[STAFF]):
            change(file)
        assert mode_of(file) == after, f"user {user}, mode {before:o}"


@pytest.mark.parametrize("access", [os.O_WRONLY, os.O_RDWR], ids=["O_WRONLY", "O_RDWR"])
@like_local
def test_privileges_given_to_an_open_file_go_with_its_next_write(root, access):
    file = make_file(root / "file", 0o777)
    with opened(file, access) as fd:
        write_a_byte(fd)
        file.chmod(0o4777)
        os.setxattr(file, "security.capability", CAPABILITY)
        with acting_as(BOB):
            write_a_byte(fd)
    assert mode_of(file) == 0o777
    assert "security.capability" not in os.listxattr(file)


@like_local
def test_chown_clears_set_id_bits_of_files_alone(root):
    for owner, group in ((BOB, BOB), (BOB, -1), (-1, BOB), (ALICE, STAFF)):
        file = make_file(root / f"file{owner}{group}", 0o6755)
        os.chown(file, owner, group)
        assert mode_of(file) == 0o755, f"chown({owner}, {group})"
    os.chown(make_file(root / "not-executable", 0o6644), BOB, BOB)
    assert mode_of(root / "not-executable") == 0o2644
    (root / "directory").mkdir()
    (root / "directory").chmod(0o6755)
    os.chown(root / "directory", BOB, BOB)
    assert mode_of(root / "directory") == 0o6755


@like_local
def test_chown_that_changes_nothing_clears_set_id_bits_too(root):
    os.chown(make_file(root / "file", 0o6755), -1, -1)
    assert mode_of(root / "file") == 0o755


@like_local
def test_any_change_removes_a_files_capabilities(root):
    changes = {**CHANGES, "chown": lambda path: os.chown(path, ALICE, -1)}
    for (name, change), user in itertools.product(changes.items(), (0, ALICE)):
        file = make_file(root / f"{name}-{user}", 0o755)
        os.setxattr(file, "security.capability", CAPABILITY)
        with acting_as(user):
            change(file)
        assert "security.capability" not in os.listxattr(file), file.name
    os.setxattr(make_file(root / "unchanged", 0o755), "security.capability", CAPABILITY)
    (root / "unchanged").chmod(0o700)
    assert os.getxattr(root / "unchanged", "security.capability") == CAPABILITY


def test_a_write_removes_capabilities_that_only_the_bricks_know(volume):
    file = make_file(volume.path / "file", 0o755)
    os.setxattr(file, "security.capability", CAPABILITY)
    volume.remount()
    CHANGES["write-O_WRONLY"](file)
    assert volume.verify()["file"]["xattrs"] == {}


def test_the_root_keeps_its_mode_and_owner_while_the_bricks_stay_closed(volume):
    os.chown(volume.path, ALICE, STAFF)
    volume.path.chmod(0o1777)
    volume.verify()
    assert (os.stat(volume.path).st_uid, mode_of(volume.path)) == (ALICE, 0o1777)
    assert [os.stat(brick.path).st_uid for brick in volume.bricks] == [0, 0, 0]
