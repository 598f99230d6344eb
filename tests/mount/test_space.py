"""statfs, and running out of room."""

import contextlib
import errno
import os

import pytest

from harness.linux import fallocate
from harness.support import GIB, MIB, fails_with, fsync_path, noise, opened, wait_until
from harness.volume import DirectoryBrick

CREATE = os.O_WRONLY | os.O_CREAT
SIZES = (GIB, 256 * MIB, 512 * MIB)


def free_bytes(path):
    status = os.statvfs(path)
    return status.f_bavail * status.f_frsize


@pytest.fixture
def small_volume(new_volume, bricks_on_disks):
    """The second brick is the smallest."""
    return new_volume(bricks=bricks_on_disks(SIZES)).mount()


def test_statfs_follows_the_smallest_brick(small_volume):
    volume, smallest = small_volume, small_volume.bricks[1].path
    status = os.statvfs(volume.path)
    assert status.f_namemax == 255 and 0 < status.f_ffree <= os.statvfs(smallest).f_ffree
    empty = free_bytes(volume.path)
    assert empty >= 0.75 * free_bytes(smallest)
    assert 32 * MIB < empty <= status.f_blocks * status.f_frsize <= SIZES[1]
    assert empty <= free_bytes(smallest)

    (volume.path / "file").write_bytes(noise(MIB) * 20)
    assert free_bytes(volume.path) <= empty - 20 * MIB
    volume.sync()
    wait_until(lambda: abs(empty - 20 * MIB - free_bytes(volume.path)) < 4 * MIB, "a true figure")


def test_bricks_on_one_disk_share_its_space(new_volume, bricks_on_disks):
    [disk] = [brick.disk for brick in bricks_on_disks([GIB])]
    volume = new_volume(bricks=[DirectoryBrick(disk.path / name, disk) for name in "abc"])
    for brick in volume.bricks:
        brick.path.mkdir()
    assert 32 * MIB < free_bytes(volume.mount().path) <= free_bytes(disk.path) / 3


def test_a_full_volume_refuses_writes_keeps_what_it_took_and_can_be_emptied(small_volume):
    volume, chunk = small_volume, noise(MIB)
    promised, written = free_bytes(volume.path), 0
    # Most of the room goes quickly this way.
    with opened(volume.path / "ballast", CREATE) as fd:
        fallocate(fd, 0, 0, promised - 24 * MIB)
    with opened(volume.path / "file", CREATE) as fd:
        with fails_with(errno.ENOSPC):
            while written < 64 * MIB:
                written += os.write(fd, chunk[written % MIB:])
        os.fsync(fd)
    assert 16 * MIB < written < 32 * MIB
    assert free_bytes(volume.path) < 2 * MIB and volume.status()["healthy"]

    volume.remount()
    assert (volume.path / "file").read_bytes() == (chunk * 32)[:written]
    os.rename(volume.path / "file", volume.path / "renamed")
    os.unlink(volume.path / "ballast")
    (volume.path / "after").write_bytes(chunk * 4)
    assert list(volume.verify()) == ["after", "renamed"]


def test_running_out_of_inodes(new_volume, bricks_on_disks):
    volume = new_volume(bricks=bricks_on_disks(inodes=2000)).mount()
    with fails_with(errno.ENOSPC):
        for made in range(3000):
            (volume.path / str(made)).touch()
    assert made > 500
    fsync_path(volume.path)
    assert volume.status()["healthy"]
    for name in range(100):
        (volume.path / str(name)).unlink()
    (volume.path / "after").touch()
    assert len(volume.verify()) == made - 100 + 1


def test_sizes_that_the_bricks_cannot_hold_are_refused(small_volume):
    with opened(small_volume.path / "file", CREATE) as fd:
        for too_large in (lambda: os.ftruncate(fd, 2**50), lambda: os.pwrite(fd, b"x", 2**50),
                          lambda: fallocate(fd, 0, 2**50, 1)):
            with fails_with(errno.EFBIG):
                too_large()
        with fails_with(errno.ENOSPC):
            fallocate(fd, 0, 0, 2 * GIB)
        assert os.fstat(fd).st_size == 0
        os.pwrite(fd, b"far", 2**40)
    assert small_volume.verify()["file"]["size"] == 2**40 + 3


@pytest.mark.parametrize("ending", ["close", "crash"])
def test_an_unlinked_files_space_comes_back_when_nobody_holds_it(small_volume, ending):
    volume = small_volume
    empty = free_bytes(volume.path)
    fd = os.open(volume.path / "file", CREATE)
    fallocate(fd, 0, 0, 30 * MIB)
    os.unlink(volume.path / "file")
    volume.sync()
    assert free_bytes(volume.path) < empty - 25 * MIB
    if ending == "close":
        os.close(fd)
    else:
        volume.kill()
        with contextlib.suppress(OSError):
            os.close(fd)
        volume.clear_dead_mount()
        volume.mount()
    wait_until(lambda: free_bytes(volume.path) > empty - 5 * MIB, "the space")
