"""Existing files become a brick where they are: the first of a volume, or a further one."""

import os
import stat
import struct

import pytest

from harness import damage, tree
from harness.load import make_tree
from harness.remote import verify_once_healed
from harness.support import KIB, MIB, NOBODY, assert_refused, noise, run
from harness.volume import DirectoryBrick, Programs

ODD_NAME = os.fsdecode(b'a "b"\n\x1b[2J\xff')


def mwfsctl(*arguments):
    return Programs().run("mwfsctl", *arguments, check=False)


def fill(top):
    damage.populate(top)
    make_tree(top / ODD_NAME)
    os.setxattr(top / "link", "user.note", b"kept")
    os.setxattr(top, "user.note", b"of the root")
    top.chmod(0o751)


def fingerprint(path):
    return damage.fingerprint(DirectoryBrick(path))


def mount_imported(new_volume, path, **options):
    return new_volume(None, [DirectoryBrick(path)], **options).mount()


@pytest.mark.needs_root
@pytest.mark.needs_tools("setfacl")
def test_a_directory_is_imported_in_place_and_grows(new_volume, local, scratch):
    fill(local)
    os.mknod(local / "device", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    os.chown(local / "link", 1234, 5678)
    (local / "link").chmod(0o6755)
    (local / "dir").chmod(0o2775)
    run("setfacl", "-m", "u:99:r,d:u:99:r", local / "dir")
    expected, root, before = tree.snapshot(local), local.stat(), fingerprint(local)
    plan = mwfsctl("import", "--dry-run", local)
    assert plan.returncode == 0 and f"{len(expected)} names" in plan.stdout
    assert fingerprint(local) == before

    assert "is now brick 1" in mwfsctl("import", local).stdout
    assert (local / "link").stat().st_ino == expected["link"]["inode"]
    assert "It is whole" in mwfsctl("inspect", local).stdout
    assert_refused(mwfsctl("import", local), 1, "a brick already")
    volume = mount_imported(new_volume, local)
    tree.assert_same(tree.snapshot(volume.path), expected, (*tree.COPIED, "link_count"), "imported")
    shown = volume.path.stat()
    assert (shown.st_mode, shown.st_mtime) == (root.st_mode, root.st_mtime)
    assert os.getxattr(volume.path, "user.note") == b"of the root"

    (volume.path / "dir/data").write_bytes(b"changed")
    (scratch / "second").mkdir()
    assert mwfsctl("add-brick", volume.path, scratch / "second").returncode == 0
    volume.bricks.append(DirectoryBrick(scratch / "second"))
    assert "0 repaired" in volume.control("scrub").stdout
    verify_once_healed(volume)


def test_a_user_imports_read_only_files(new_volume, ordinary_user, local):
    (local / "directory").mkdir()
    (local / "directory/file").write_text("data")
    run("chmod", "-R", "a-w", local / "directory")
    os.chown(local, NOBODY, NOBODY)
    assert_refused(ordinary_user.run("mwfsctl", "import", local, check=False), 1, "directory: ",
                   "as root")
    run("chown", "-R", f"{NOBODY}:{NOBODY}", local)
    expected = tree.snapshot(local)
    ordinary_user.run("mwfsctl", "import", local)
    volume = new_volume(None, [DirectoryBrick(local)], programs=ordinary_user)
    os.chown(volume.path, NOBODY, NOBODY)
    volume.mount()
    assert ordinary_user.run("stat", "-c%a", volume.path / "directory/file").stdout == "444\n"
    assert ordinary_user.run("cat", volume.path / "directory/file").stdout == "data"
    volume.assert_bricks_show(expected)


def test_an_interrupted_import_goes_on_from_where_it_was(new_volume, local):
    data = noise(4 * MIB)
    for number in range(48):
        (local / str(number)).write_bytes(data[number:])
    # The index outgrows this limit after its first commit.
    cut_short = run("prlimit", f"--fsize={400 * KIB}",
                    *Programs().command("mwfsctl", "import", local), check=False)
    assert cut_short.returncode == 1
    half_made = new_volume(None, [DirectoryBrick(local)])
    assert_refused(half_made.mount_in_background(check=False), 1, "import` on it again")

    # A file that is not read again keeps the checksums from before this rot.
    first, changed, removed = [name for name in os.listdir(local) if name != ".mwfs"][:3]
    damage.flip_byte(local / first, 0)
    (local / changed).write_text("changed")
    (local / removed).unlink()
    assert "goes on from there" in mwfsctl("import", local).stdout
    report = mwfsctl("inspect", local).stdout
    assert "1 file bad" in report and f"/{first}\n" in report
    half_made.mount()
    assert len(os.listdir(half_made.path)) == 47
    assert (half_made.path / changed).read_text() == "changed"


@pytest.mark.needs_root
def test_what_cannot_be_imported_is_named_and_left_alone(local, scratch, cover):
    (local / ODD_NAME).mkdir()
    (scratch / "elsewhere").mkdir()
    cover(scratch / "elsewhere", local / ODD_NAME)
    before = fingerprint(local)
    assert_refused(mwfsctl("import", local), 1, r"\x0a\x1b[2J\xff", "another filesystem")
    assert fingerprint(local) == before
    assert_refused(mwfsctl("import", scratch / "missing"), 1, "does not exist")
    (scratch / "elsewhere/.mwfs").touch()
    assert_refused(mwfsctl("import", scratch / "elsewhere"), 1, ".mwfs")


def make_gluster_brick(top):
    """As GlusterFS 10 lays out a replica."""
    (top / ".glusterfs/indices/xattrop").mkdir(parents=True)
    (top / ".glusterfs/indices/xattrop/xattrop-1").touch()
    (top / "file").write_text("data")
    os.link(top / "file", top / ".glusterfs/5d1c")
    os.setxattr(top, "trusted.glusterfs.dht", struct.pack(">4I", 1, 0, 0, 2**32 - 1))
    for name, value in [("trusted.gfid", bytes(16)), ("trusted.afr.dirty", bytes(12)),
                        ("trusted.glusterfs.mdata", struct.pack(">B7Q", 1, 0, 9, 0, 1000, 5, 9, 0)),
                        ("trusted.own", b"kept")]:
        os.setxattr(top / "file", name, value)


@pytest.mark.needs_root
def test_a_gluster_brick_is_imported_as_its_clients_saw_it(new_volume, local):
    make_gluster_brick(local)
    assert "GlusterFS" in mwfsctl("import", local).stdout
    volume = mount_imported(new_volume, local)
    file = volume.verify().pop("file")
    assert os.listdir(volume.path) == ["file"] and os.listxattr(volume.path) == []
    assert (file["link_count"], os.listxattr(volume.path / "file")) == (1, ["trusted.own"])
    assert (volume.path / "file").stat().st_mtime_ns == 1000 * 10**9 + 5
    assert (local / ".mwfs/left-out/.glusterfs/5d1c").exists()


@pytest.mark.needs_root
@pytest.mark.parametrize("reason, spoil", [
    ("sharded", lambda top: os.setxattr(top / "file", "trusted.glusterfs.shard.block-size", b"1")),
    ("dispersed", lambda top: os.setxattr(top / "file", "trusted.ec.size", b"1")),
    ("distributed", lambda top: os.setxattr(top, "trusted.glusterfs.dht", bytes(16))),
    ("arbiter", lambda top: os.truncate(top / "file", 0)),
    ("to heal", lambda top: os.setxattr(top / "file", "trusted.afr.v-client-1", b"\0\0\0\2")),
    ("to heal", lambda top: (top / ".glusterfs/indices/xattrop/5d1c").touch())])
def test_a_gluster_brick_that_is_not_the_whole_volume_is_refused(local, reason, spoil):
    make_gluster_brick(local)
    spoil(local)
    assert_refused(mwfsctl("import", local), 1, reason)
    assert not (local / ".mwfs").exists()


@pytest.mark.parametrize("kind", ["directory", "daemon"])
def test_a_new_brick_starts_from_a_copy_and_fetches_only_the_difference(new_remote_volume,
                                                                        new_brick, kind, scratch):
    volume, new = new_remote_volume("confirms=1", bricks=1).mount(), new_brick()
    fill(volume.path)
    for name in ("large", "shared"):
        (volume.path / name).write_bytes(noise(16 * MIB if name == "large" else 100 * KIB))
    run("cp", "-a", f"{volume.path}/.", new.path)
    damage.flip_byte(new.path / "large", 5 * MIB)
    (new.path / "shared").write_text("someone else's")
    os.link(new.path / "shared", scratch / "outside")
    (new.path / "stray").write_text("not the volume's")
    (new.path / "sparse").unlink()
    if kind == "daemon":
        assert mwfsctl("seed", new.path).returncode == 0
    new = new.start() if kind == "daemon" else DirectoryBrick(new.path)
    result = mwfsctl("add-brick", volume.path, new.address)
    assert result.returncode == 0, result.stderr
    assert 100 * KIB < volume.status()["bricks"][1]["healed_bytes"] < 200 * KIB
    volume.bricks.append(new)
    verify_once_healed(volume)
    assert (scratch / "outside").read_text() == "someone else's"
    assert (new.path / ".mwfs/seed/stray").exists() and not (new.path / ".mwfs/seed/large").exists()
