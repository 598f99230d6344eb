"""Existing files become a brick where they are: the first of a volume, or a further one."""

import fcntl
import os
import signal
import stat
import struct

import pytest

from harness import damage, tree
from harness.load import make_tree
from harness.remote import verify_once_healed
from harness.support import KIB, MIB, NOBODY, assert_refused, finish, noise, opened, run, start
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


@pytest.mark.needs_tools("strace")
def test_a_subvolume_is_refused(local):
    """It is on the same mount, but has a device and inode numbers of its own."""
    (local / "sub").mkdir()
    statx_to_device = struct.pack("=16x3IH106x2I", 1, os.geteuid(), 0, stat.S_IFDIR | 0o755, 0, 999)
    result = run("strace", "-o", os.devnull, "-E", "ASAN_OPTIONS=detect_leaks=0", "-P", "sub",
                 "-e", f"inject=statx:poke_exit=@arg5={statx_to_device.hex()}",
                 *Programs().command("mwfsctl", "import", "--dry-run", local), check=False)
    assert_refused(result, 1, "sub: ", "subvolume")


def test_a_file_with_a_link_outside_is_refused(local, scratch):
    damage.populate(local)
    os.link(local / "link", scratch / "backup")
    before = fingerprint(local)
    for flags in (["--dry-run"], []):
        result = mwfsctl("import", *flags, local)
        assert_refused(result, 1, "hard link outside")
        assert "link: " in result.stderr or "dir/data: " in result.stderr
    assert fingerprint(local) == before
    (scratch / "backup").unlink()
    assert mwfsctl("import", local).returncode == 0


@pytest.mark.parametrize("command", ["import", "seed"])
def test_what_holds_or_lies_in_a_brick_or_a_mount_is_refused(new_volume, local, scratch, command):
    brick = local / "disk/brick"
    brick.mkdir(parents=True)
    (scratch / "mounts").mkdir()
    volume = new_volume(None, [DirectoryBrick(brick)], name="mounts/volume").mount()
    (volume.path / "sub").mkdir()
    (volume.path / "sub/file").write_text("data")
    volume.sync()
    (scratch / "shortcut").symlink_to(brick / "sub")
    for path, words in [(local, ["disk/brick: it is a brick"]),
                        (brick / "sub", ["inside the brick", brick]),
                        (scratch / "shortcut", ["inside the brick", brick]),
                        (volume.path / "sub", ["mwfs mount", volume.path]),
                        (volume.path.parent, ["mwfs mount", volume.path])]:
        assert_refused(mwfsctl(command, path), 1, *words)
        assert not (path / ".mwfs").exists()


def test_a_half_imported_directory_is_sent_back_to_import(local):
    (local / ".mwfs").mkdir()
    (local / ".mwfs/importing").touch()
    (local / "file").write_text("data")
    for command in (["inspect"], ["recover", "--force"]):
        assert_refused(mwfsctl(*command, local), 1, "mwfsctl import")
    assert mwfsctl("import", local).returncode == 0


def test_a_seed_is_known_for_one_and_can_be_undone(local):
    (local / "file").write_text("data")
    assert "overwritten" in mwfsctl("seed", local).stdout
    for command in ("inspect", "import", "recover"):
        assert_refused(mwfsctl(command, local), 1, "is a seed", "back")
    (local / ".mwfs/seed/file").rename(local / "file")
    os.removedirs(local / ".mwfs/seed")
    assert mwfsctl("import", local).returncode == 0
    (local / ".mwfs/seed").mkdir()
    (local / ".mwfs/identity").unlink()
    assert "damaged or missing" in mwfsctl("inspect", local).stdout


def test_an_import_that_another_has_overtaken_leaves_the_brick_alone(local):
    (local / "file").write_text("data")
    with opened(local, os.O_RDONLY) as root:
        fcntl.flock(root, fcntl.LOCK_EX)  # keeps it from the brick's lock
        late = start(*Programs().command("mwfsctl", "import", local))
        assert "1 name" in late.stdout.readline()
        late.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, late.pid, os.WSTOPPED)
    assert mwfsctl("import", local).returncode == 0
    report = mwfsctl("inspect", local).stdout
    late.send_signal(signal.SIGCONT)
    assert_refused(finish(late, check=False), 1, "a brick already")
    assert mwfsctl("inspect", local).stdout == report and not (local / ".mwfs/importing").exists()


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


@pytest.mark.parametrize("command", [["add-brick"], ["replace-brick", 2]])
def test_a_copy_is_not_taken_for_a_seed_unasked(volume, local, command):
    for name in "abcd":
        (volume.path / name).write_text("data")
    run("cp", "-a", f"{volume.path}/.", local)
    (local / "a").write_text("newer data")
    before = fingerprint(local)
    assert_refused(mwfsctl(command[0], volume.path, *command[1:], local), 1, "mwfsctl seed")
    assert fingerprint(local) == before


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
    assert mwfsctl("seed", new.path).returncode == 0
    new = new.start() if kind == "daemon" else DirectoryBrick(new.path)
    result = mwfsctl("add-brick", volume.path, new.address)
    assert result.returncode == 0, result.stderr
    assert 100 * KIB < volume.status()["bricks"][1]["healed_bytes"] < 200 * KIB
    volume.bricks.append(new)
    verify_once_healed(volume)
    assert (scratch / "outside").read_text() == "someone else's"
    assert (new.path / ".mwfs/seed/stray").exists() and not (new.path / ".mwfs/seed/large").exists()
