"""mount(8), umount(8) and fstab, with the programs as `meson install` lays them out."""

import errno
import os
import shutil

import pytest

from harness.machine import mounts_at
from harness.remote import stopped
from harness.support import (MIB, NOBODY, assert_stays, fails_with, finish, noise, run, start,
                             wait_until)
from harness.volume import BUILD, Daemon

pytestmark = pytest.mark.needs_root
DATA = noise(MIB // 2)


@pytest.fixture
def installed(scratch, cover, monkeypatch):
    """Puts the helpers where mount(8) looks, in our namespace alone."""
    stage = scratch / "stage"
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    sbin = scratch / "sbin"
    shutil.copytree("/sbin", sbin, symlinks=True, ignore=shutil.ignore_patterns("*mwfs"))
    for helper in (stage / "sbin").iterdir():
        (sbin / helper.name).symlink_to(f"{stage}{os.readlink(helper)}")
    cover(sbin, os.path.realpath("/sbin"))
    return stage


@pytest.fixture
def fstab(scratch, installed, fresh_machine):
    """Gives a volume its line."""
    def add(volume, type_="mwfs", options=""):
        *_, source, path = (str(word).replace(" ", r"\040") for word in volume.arguments())
        options = ",".join(filter(None, [volume.options, options])) or "defaults"
        with open("/etc/fstab", "a") as table:
            print(source, path, type_, options, 0, 0, file=table)
        return volume

    return add


def adopt(volume):
    volume.daemon = Daemon(volume.status()["pid"])
    return volume


def mount(volume, *flags):
    run("mount", *flags, volume.path)
    return adopt(volume)


def options_of(volume):
    entry, = mounts_at(volume.path)
    return set(entry.options)


@pytest.mark.parametrize("type_", ["mwfs", "fuse.mwfs"])
def test_mount_a_mounts_once_and_umount_waits_for_the_bricks(new_remote_volume, fstab, type_):
    volume = fstab(new_remote_volume(), type_, "_netdev,nofail,noatime,x-systemd.after=a.mount")
    for _ in range(3):
        run("mount", "-a")
    assert "noatime" in options_of(adopt(volume)) and "nosuid" not in options_of(volume)
    assert run("mount", volume.path, check=False).returncode == 32
    with stopped(volume.bricks):
        (volume.path / "file").write_bytes(DATA)
        unmounting = start("umount", volume.path)
        volume.wait_for_waiting_calls()
        assert_stays(lambda: unmounting.poll() is None, "umount waits")
    finish(unmounting)
    assert not volume.daemon.running() and volume.daemon.wait() == 0
    assert all((brick.path / "file").read_bytes() == DATA for brick in volume.bricks)


def test_umount_waits_for_a_mount_made_by_hand_too(volume, installed):
    (volume.path / "file").write_bytes(DATA)
    run("umount", volume.path)
    assert not volume.daemon.running()
    assert (volume.bricks[0].path / "file").read_bytes() == DATA
    assert str(volume.path) not in open(os.environ["LIBMOUNT_UTAB"]).read()


def test_a_busy_mount_stays_unless_the_unmount_is_lazy(new_volume, fstab):
    volume = mount(fstab(new_volume()))
    with open(volume.path / "file", "wb") as file:
        busy = run("umount", volume.path, check=False)
        assert busy.returncode == 32 and "busy" in busy.stderr
        run("umount", "-l", volume.path)
        file.write(DATA)
    assert volume.daemon.wait() == 0
    assert (volume.bricks[0].path / "file").read_bytes() == DATA


def test_paths_with_spaces_and_a_mount_by_the_mount_point_alone(new_volume, fstab):
    volume = fstab(new_volume("confirms=3", name="my files"))
    mount(volume)
    run("mount", "-a")
    run("umount", volume.path)
    volume.programs.run("mwfs", "-o", "window=2M", volume.path)
    options = adopt(volume).status()["options"]
    assert (options["confirms"], options["window"]) == (3, 2 * MIB)


def test_a_dry_run_checks_the_line_and_a_sloppy_mount_forgives_it(new_volume, fstab):
    volume = fstab(new_volume())
    run("mount", "-f", volume.path)
    wrong = run("mount", "-o", "confrims=2", volume.path, check=False)
    assert wrong.returncode == 1 and "confirms" in wrong.stderr
    assert not volume.is_mounted() and os.listdir(volume.bricks[0].path) == []
    mount(volume, "-s", "-v", "-o", "confrims=2")


@pytest.mark.parametrize("has_line", [True, False])
def test_a_remount_changes_flags_and_starts_no_daemon(new_volume, fstab, has_line):
    volume = mount(fstab(new_volume())) if has_line else new_volume().mount()
    (volume.path / "file").write_bytes(DATA)
    run("mount", "-o", "remount,ro,noexec", volume.path)
    assert {"ro", "noexec"} <= options_of(volume)
    assert (volume.bricks[2].path / "file").read_bytes() == DATA
    with fails_with(errno.EROFS):
        (volume.path / "file").unlink()
    refused = run("mount", "-o", "remount,confirms=3", volume.path, check=False)
    assert refused.returncode == 32 and "cannot change confirms" in refused.stderr
    run("mount", "-o", "remount,rw", volume.path)
    (volume.path / "file").unlink()
    assert volume.status()["pid"] == volume.daemon.pid


def test_a_user_mounts_and_unmounts_a_line_with_user(new_volume, fstab, ordinary_user, scratch):
    volume = fstab(new_volume(programs=ordinary_user), options="user,noauto")
    for path in (volume.path, *(brick.path for brick in volume.bricks)):
        os.chown(path, NOBODY, NOBODY)
    ordinary_user.run("mount", volume.path)
    assert {"nosuid", "nodev", "noexec", f"user_id={NOBODY}"} <= options_of(adopt(volume))
    ordinary_user.run("touch", volume.path / "file")
    ordinary_user.run("umount", volume.path)
    assert volume.daemon.wait() == 0 and (volume.bricks[0].path / "file").exists()


@pytest.mark.parametrize("first_mount", ["by mount(8)", "by hand"])
def test_a_boot_with_late_disks_waits_and_makes_no_volume(new_volume, fstab, first_mount):
    volume = new_volume()
    mount(fstab(volume)) if first_mount == "by mount(8)" else fstab(volume.mount())
    (volume.path / "file").write_bytes(DATA)
    run("umount", volume.path)
    for brick in volume.bricks:
        brick.path.rename(brick.path.with_suffix(".disk"))
        brick.path.mkdir()
    early = run("mount", "-o", "timeout=200ms", volume.path, check=False)
    assert early.returncode == 32 and "disks are mounted" in early.stderr

    waiting = start("mount", volume.path)
    assert_stays(lambda: waiting.poll() is None, "the mount waits")
    for brick in volume.bricks:
        brick.path.with_suffix(".disk").rename(brick.path)
    finish(waiting)
    wait_until(lambda: adopt(volume).status()["healthy"], "every brick")
    assert (volume.path / "file").read_bytes() == DATA

    run("umount", volume.path)
    for brick in volume.bricks:
        shutil.rmtree(brick.path)
        brick.path.mkdir()
    assert os.listdir(mount(volume, "-o", "create").path) == []


def test_an_imported_brick_whose_disk_is_late_makes_no_volume(new_volume, fstab):
    volume = fstab(new_volume(None, bricks=1))
    brick = volume.bricks[0].path
    (brick / "file").write_bytes(DATA)
    volume.programs.run("mwfsctl", "import", brick)
    brick.rename(brick.with_suffix(".disk"))
    brick.mkdir()
    early = run("mount", "-o", "timeout=200ms", volume.path, check=False)
    assert early.returncode == 32 and os.listdir(brick) == []


def test_a_key_is_changed_while_the_volume_is_in_use(new_remote_volume, fstab, key, scratch):
    volume, new_key = mount(fstab(new_remote_volume())), scratch / "new-key"
    volume.programs.run("mwfsctl", "keygen", new_key)
    with open(volume.path / "file", "wb", buffering=0) as file:
        def restart_bricks(*keys):
            for brick in volume.bricks:
                brick.stop()
                brick.flags = [word for path in keys for word in ("--key", path)]
                brick.start()
                file.write(DATA)
                os.fsync(file.fileno())
                volume.control("status", "--wait")

        restart_bricks(key, new_key)
        run("mount", "-o", f"remount,key={new_key}", volume.path)
        restart_bricks(new_key)
    assert volume.status()["options"]["key"] == str(new_key)
    volume.sync()
    assert all((brick.path / "file").read_bytes() == DATA * 6 for brick in volume.bricks)


@pytest.mark.needs_tools("systemd-analyze")
def test_systemd_accepts_the_unit(installed, scratch):
    unit, = installed.rglob("mwfs-brick@.service")
    instance = scratch / "mwfs-brick@srv-brick.service"
    instance.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={installed}"))
    result = run("systemd-analyze", "verify", "--man=no", instance)
    assert result.stdout + result.stderr == ""
