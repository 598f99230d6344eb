"""Extended attributes, and the POSIX ACLs that are kept in them."""

import errno
import os

import pytest

from harness import linux
from harness.oracle import like_local
from harness.support import KIB, acting_as, fails_with, mode_of, noise, opened, run

ALICE, BOB = 1001, 1002
needs_acl = pytest.mark.needs_tools("setfacl", "getfacl")


def acl_of(path):
    return run("getfacl", "--omit-header", "--numeric", "--no-effective", path).stdout.split()


@like_local
def test_xattrs_are_set_replaced_listed_and_removed(root):
    (root / "file").touch()
    (root / "directory").mkdir()
    for path in (root / "file", root / "directory"):
        for name, value in (("a", b"1"), ("empty", b""), ("b", b"\0\xff"), ("a", b"again")):
            os.setxattr(path, f"user.{name}", value)
            assert os.getxattr(path, f"user.{name}") == value
        os.removexattr(path, "user.b")
        assert {"user.a", "user.empty", "user.b"} & set(os.listxattr(path)) == {
            "user.a", "user.empty"}


@like_local
def test_xattr_calls_fail_as_they_should(root):
    file = root / "file"
    file.touch()
    os.setxattr(file, "user.there", b"value", os.XATTR_CREATE)
    with fails_with(errno.EEXIST):
        os.setxattr(file, "user.there", b"", os.XATTR_CREATE)
    with fails_with(errno.ENODATA):
        os.setxattr(file, "user.absent", b"", os.XATTR_REPLACE)
    for call in (os.getxattr, os.removexattr):
        with fails_with(errno.ENODATA):
            call(file, "user.absent")
    with fails_with(errno.EOPNOTSUPP):
        os.setxattr(file, "unknown.name", b"")
    assert linux.call("getxattr", bytes(file), b"user.there", None, 0) == 5
    small = bytes(bytearray(2))
    with fails_with(errno.ERANGE):
        linux.call("getxattr", bytes(file), b"user.there", small, 2)
    with fails_with(errno.ERANGE):
        linux.call("listxattr", bytes(file), small, 2)


def test_the_largest_xattr_outgrows_a_block_and_the_bricks_own_limit(new_volume):
    volume = new_volume("confirms=2,block-size=4K").mount()
    file, name = volume.path / "file", "user." + "n" * 250
    file.touch()
    os.setxattr(file, name, noise(64 * KIB))
    assert volume.verify()["file"]["xattrs"] == {name: noise(64 * KIB)}


def test_xattr_changes_join_those_that_the_bricks_hold(volume):
    file = volume.path / "file"
    file.touch()
    for name in "abc":
        os.setxattr(file, f"user.{name}", b"old")
    volume.remount()
    os.removexattr(file, "user.a")
    os.setxattr(file, "user.b", b"new", os.XATTR_REPLACE)
    assert volume.verify()["file"]["xattrs"] == {"user.b": b"new", "user.c": b"old"}


@pytest.mark.needs_root
@like_local
def test_trusted_xattrs_are_roots_alone(root):
    (root / "file").touch()
    os.setxattr(root / "file", "trusted.secret", b"value")
    with acting_as(ALICE):
        assert "trusted.secret" not in os.listxattr(root / "file")
        with fails_with(errno.ENODATA):
            os.getxattr(root / "file", "trusted.secret")


@needs_acl
@pytest.mark.needs_root
@like_local
def test_an_acl_grants_access_within_its_mask(root):
    file = root / "file"
    file.write_bytes(b"data")
    file.chmod(0o600)
    run("setfacl", "-m", f"u:{ALICE}:rw", file)
    assert mode_of(file) == 0o660
    with acting_as(ALICE):
        file.write_bytes(b"hers")
    with acting_as(BOB), fails_with(errno.EACCES):
        file.read_bytes()
    file.chmod(0o640)
    assert acl_of(file) == [
        "user::rw-", f"user:{ALICE}:rw-", "group::---", "mask::r--", "other::---"]
    with acting_as(ALICE):
        assert file.read_bytes() == b"hers"
        with fails_with(errno.EACCES):
            file.write_bytes(b"")


@needs_acl
@like_local
def test_an_acl_that_a_mode_can_express_becomes_the_mode(root):
    file = root / "file"
    file.touch()
    run("setfacl", "-m", f"u:{ALICE}:rw", file)
    run("setfacl", "--set", "u::rwx,g::r,o::-", file)
    assert mode_of(file) == 0o740
    assert "system.posix_acl_access" not in os.listxattr(file)


@needs_acl
@like_local
def test_a_default_acl_is_inherited_in_place_of_the_umask(root):
    shared = root / "shared"
    shared.mkdir()
    run("setfacl", "-d", "--set", f"u::rwx,u:{ALICE}:rwx,g::rx,o::rwx", shared)
    with opened(shared / "file", os.O_WRONLY | os.O_CREAT, 0o666):
        pass
    (shared / "inner").mkdir()
    os.mkfifo(shared / "inner/fifo", 0o640)
    (shared / "link").symlink_to("file")
    assert [mode_of(shared / name) for name in ("file", "inner", "inner/fifo")] == [
        0o666, 0o777, 0o640]
    assert f"default:user:{ALICE}:rwx" in acl_of(shared / "inner")
    run("setfacl", "-k", shared)
    (shared / "later").mkdir()
    assert mode_of(shared / "later") == 0o755


@needs_acl
def test_acls_that_only_the_bricks_know_are_inherited_and_follow_chmod(volume):
    shared = volume.path / "shared"
    shared.mkdir()
    run("setfacl", "-m", f"d:u:{ALICE}:rwx", shared)
    (shared / "old").touch()
    volume.remount()
    (shared / "new").touch()
    assert acl_of(shared / "new") == acl_of(shared / "old")
    volume.remount()
    (shared / "old").chmod(0o600)
    assert {f"user:{ALICE}:rwx", "mask::---"} <= set(acl_of(shared / "old"))
    volume.verify()


@needs_acl
@pytest.mark.needs_root
@pytest.mark.parametrize("groups, mode", [([], 0o775), ([BOB], 0o2775)], ids=["outsider", "member"])
@like_local
def test_setting_an_acl_from_outside_the_group_clears_set_group_id(root, groups, mode):
    file, model = root / "file", root / "model"
    for path in (file, model):
        path.touch()
        os.chown(path, ALICE, BOB)
        path.chmod(0o2755)
    run("setfacl", "-m", "u:7:rwx", model)
    acl = os.getxattr(model, "system.posix_acl_access")
    with acting_as(ALICE, groups=groups):
        os.setxattr(file, "system.posix_acl_access", acl)
    assert mode_of(file) == mode
