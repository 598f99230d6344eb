"""Makes this release's volume and its listing in tests/fixtures. Run it as root."""

import os
import stat
import struct
import sys
from concurrent.futures import ThreadPoolExecutor, wait

from harness import damage, linux, releases
from harness.support import GIB, KIB, MIB, PAGE, fsync_path, opened, run
from harness.volume import DirectoryBrick, Programs, Volume

ALICE, BOB = 1001, 1002
SECOND = 10 ** 9
ONLY_IN_JOURNAL = "only-in-journal"
ODD_NAMES = [b" space ", b"-dash", b"new\nline", b"back\\slash", b"\xff\xfe not UTF-8", b"...",
             "caf\u00e9".encode(), "cafe\u0301".encode(), b"Case", b"case", b"n" * 255]


def pattern(size, seed):
    """It packs well, and no two pages are alike."""
    pages = ((b"%d.%d " % (seed, number) * PAGE)[:PAGE] for number in range(size // PAGE + 1))
    return b"".join(pages)[:size]


def write_at(path, offset, data):
    with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
        assert os.pwrite(fd, data, offset) == len(data)


def fallocate(path, mode, offset, length):
    with opened(path, os.O_WRONLY | os.O_CREAT) as fd:
        linux.fallocate(fd, mode, offset, length)


def make_files(top, seed):
    (top / "empty").touch()
    (top / "small").write_bytes(b"a few bytes\n")
    (top / "chunks").write_bytes(pattern(130 * KIB + 1, seed))
    (top / "zeros").write_bytes(bytes(2 * PAGE))
    write_at(top / "sparse", 100 * KIB + 7, b"between holes")
    write_at(top / "sparse", 5 * GIB, b"past 32 bits")
    os.truncate(top / "sparse", 6 * GIB)
    (top / "punched").write_bytes(pattern(5 * PAGE, seed + 1))
    fallocate(top / "punched", linux.PUNCH_HOLE, PAGE - 10, 2 * PAGE + 20)
    (top / "cut").write_bytes(pattern(3 * PAGE, seed + 2))
    os.truncate(top / "cut", PAGE + 5)
    os.truncate(top / "cut", 4 * PAGE)
    fallocate(top / "allocated", 0, 0, 3 * PAGE)
    fallocate(top / "allocated", linux.KEEP_SIZE, 20 * PAGE, 2 * PAGE)


def make_names(top):
    (top / "a/b/empty").mkdir(parents=True)
    os.link(top / "small", top / "a/b/hard link")
    os.symlink("../small", top / "a/symlink")
    os.symlink(b"\xff/nowhere" * 400, bytes(top / "long symlink"))
    os.mkfifo(top / "fifo", 0o640)
    os.link(top / "fifo", top / "a/fifo")
    os.mknod(top / "character device", stat.S_IFCHR | 0o600, os.makedev(240, 3))
    os.mknod(top / "block device", stat.S_IFBLK | 0o600, os.makedev(4000, 70000))
    (top / "names").mkdir()
    for name in ODD_NAMES:
        (top / "names" / os.fsdecode(name)).write_bytes(name)
    for name in ("moved", "replaced", "left", "right", "removed"):
        (top / name).write_text(name)
    (top / "moved").rename(top / "replaced")
    linux.rename(top / "left", top / "right", linux.RENAME_EXCHANGE)
    (top / "removed").unlink()


def make_attributes(top):
    for name, value in (("text", b"value"), ("empty", b""), ("binary", bytes(range(256))),
                        ("removed", b"soon")):
        os.setxattr(top / "small", f"user.{name}", value)
    os.removexattr(top / "small", "user.removed")
    os.setxattr(top / "a", "user.longer than a page", pattern(PAGE + 1, 0))
    os.setxattr(top / "a/symlink", "trusted.note", b"on a link", follow_symlinks=False)
    os.setxattr(top / "zeros", "security.capability", struct.pack("<5I", 2 << 24, 1 << 13, 0, 0, 0))
    run("setfacl", "--modify", f"user:{ALICE}:rw,group:{BOB}:r", top / "punched")
    run("setfacl", "--modify", f"default:user:{BOB}:rwx", top / "a/b")
    (top / "a/b/inherits").touch()
    for name, owner, mode in (("cut", (ALICE, BOB), 0o6751), ("a", (BOB, ALICE), 0o3775),
                              ("empty", (2 ** 32 - 2, 2 ** 31), 0)):
        os.chown(top / name, *owner)
        os.chmod(top / name, mode)
    os.lchown(top / "a/symlink", ALICE, ALICE)
    for name, times in (("empty", (0, 1)), ("zeros", (-1, -10 ** 9 * SECOND + 1)),
                        ("a/symlink", (2 ** 31 * SECOND, 2 ** 32 * SECOND + 999_999_999)),
                        ("names", (1234567890_123456789, 987654321_987654321))):
        os.utime(top / name, ns=times, follow_symlinks=False)


def make_everything(top, seed):
    top.mkdir()
    make_files(top, seed)
    make_names(top)
    make_attributes(top)


def change_what_the_index_has(top):
    write_at(top / "chunks", 64 * KIB - 3, b"over two chunks")
    fallocate(top / "chunks", linux.PUNCH_HOLE, PAGE, PAGE)
    os.truncate(top / "chunks", 100 * KIB)
    (top / "a/b").rename(top / "b")
    (top / "a/fifo").unlink()
    (top / "names/Case").unlink()
    os.link(top / "small", top / "third link")
    os.removexattr(top / "small", "user.empty")
    os.setxattr(top / "small", "user.text", b"another value")


def fill_index(volume):
    """Also leaves ended streams, and members that have changed."""
    make_everything(volume.path / "indexed", 10)
    make_everything(volume.path / "changed", 20)
    (volume.path / "lost+found").mkdir()
    os.setxattr(volume.path, "user.root", b"of the volume")
    recruit = DirectoryBrick(volume.bricks[0].path.with_name("brick-4"))
    recruit.path.mkdir()
    volume.programs.run("mwfsctl", "replace-brick", volume.path, 3, recruit.path)
    volume.bricks[2] = recruit
    volume.control("status", "--wait")
    volume.remount()


def fill_journal_and_kill(volume):
    """Returns the listing."""
    top = volume.path / ONLY_IN_JOURNAL
    make_everything(top, 30)
    change_what_the_index_has(volume.path / "changed")
    # tar leaves a socket's file out, as a crash before the checkpoint may. The replay makes it.
    os.mknod(top / "socket", stat.S_IFSOCK | 0o755)
    with opened(top / "early data", os.O_WRONLY | os.O_CREAT) as fd:
        for data in (pattern(MIB, 40), pattern(64 * KIB, 41)):
            os.write(fd, data)
            os.fsync(fd)
    orphan = os.open(top / "orphan", os.O_WRONLY | os.O_CREAT)
    (top / "orphan").unlink()
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(releases.listing_of, volume.path)
        # Bricks checkpoint after a few seconds of quiet, and the listing may take that long.
        while wait([listing], timeout=0.5).not_done:
            os.write(orphan, b"still here\n")
    os.write(orphan, b"open, and without a name\n")
    fsync_path(volume.path)
    volume.kill()
    return listing.result()


def check_left_to_replay(brick):
    for index in brick.path.glob(".mwfs/index*"):
        assert ONLY_IN_JOURNAL.encode() not in index.read_bytes(), "a checkpoint came; try again"
    assert os.listdir(damage.private(brick, "claims")), "there is no early data"


def main():
    version = Programs().run("mwfs", "--version").stdout.split()[1]
    archive = releases.FIXTURES / f"volume-{version}.tar.xz"
    if archive.exists():
        sys.exit(f"{archive} is there already, and a fixture is never remade")
    with releases.nameless_machine() as top:
        bricks = [DirectoryBrick(top / f"brick-{number}") for number in (1, 2, 3)]
        for path in (top / "volume", *(brick.path for brick in bricks)):
            path.mkdir()
        # The next mount may have to wait this lease out.
        volume = Volume(top / "volume", bricks, "confirms=3,lease-timeout=1s").mount()
        fill_index(volume)
        listing = fill_journal_and_kill(volume)
        for brick in volume.bricks:
            check_left_to_replay(brick)
        releases.pack(archive, volume.bricks)
    releases.write_listing(archive.with_name(f"volume-{version}.json"), listing)
    print(archive)


if __name__ == "__main__":
    main()
