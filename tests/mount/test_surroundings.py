"""The programs work whatever they inherit, and wherever the mount point is."""

import os
import signal

import pytest

from harness.support import assert_refused, assert_stays, finish, wait_until
from harness.volume import DirectoryBrick, Programs

USAGE, FAILED = 2, 1


def with_redirections(redirections):
    return Programs(prefix=("sh", "-c", f'exec "$@" {redirections}', "sh"))


def wait_for_end(process):
    wait_until(lambda: process.poll() is not None, "the command to end")


@pytest.mark.parametrize("closed", ["<&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_a_mount_with_standard_streams_closed(new_volume, closed):
    volume = new_volume()
    mounting = with_redirections(closed).start("mwfs", *volume.arguments())
    wait_for_end(mounting)
    volume.finish_mounting(mounting)
    (volume.path / "file").write_bytes(b"data")
    assert list(volume.verify()) == ["file"]


def test_a_brick_with_standard_streams_closed_logs_into_no_file_of_its_own(new_brick):
    brick = new_brick()
    brick.programs = with_redirections("<&- >&- 2>&-")
    pid = brick.start().daemon.pid
    assert [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in range(3)] == ["/dev/null"] * 3


def test_sigterm_ends_daemons_whose_parent_had_blocked_it(new_remote_volume, new_brick):
    brick = new_brick()
    brick.programs = Programs(prefix=("env", "--block-signal=TERM"))
    volume = new_remote_volume("confirms=1", [brick.start()], brick.programs).mount()
    for daemon in (volume.daemon, brick.daemon):
        daemon.signal(signal.SIGTERM)
        assert daemon.wait() == 0


def test_a_brick_under_nohup_outlives_its_terminal(new_brick):
    brick = new_brick()
    brick.programs = Programs(prefix=("env", "--ignore-signal=HUP"))
    brick.start().daemon.signal(signal.SIGHUP)
    assert_stays(brick.running, "the brick goes on")


def test_a_brick_warns_of_a_kernel_whose_syncfs_hides_failures(new_brick, new_remote_volume):
    old, new = new_brick(), new_brick()
    old.programs = Programs(prefix=("setarch", "--uname-2.6"))
    new_remote_volume("", [old.start(), new.start()]).mount()
    assert ["Linux 5.8" in " ".join(brick.log_lines()) for brick in (old, new)] == [True, False]


def test_the_exit_status_survives_an_ignored_sigchld(new_volume):
    volume = new_volume("confirms=4", programs=Programs(prefix=("env", "--ignore-signal=CHLD")))
    assert_refused(volume.mount_in_background(check=False), USAGE, "confirms")


def test_dots_in_a_bricks_path_mean_what_they_do_to_the_kernel(new_volume, scratch):
    meant, other = scratch / "disk/brick", scratch / "brick"
    for path in (meant, other, scratch / "disk/here"):
        path.mkdir(parents=True)
    (scratch / "link").symlink_to("disk/here")
    volume = new_volume("", [DirectoryBrick("../brick")])
    volume.finish_mounting(volume.programs.start(
        "mwfs", *volume.arguments(), cwd=scratch / "link",
        env={**os.environ, "PWD": str(scratch / "link")}))
    assert (os.listdir(meant), os.listdir(other)) == ([".mwfs"], [])


def test_a_mount_point_that_covers_the_notes_of_known_bricks(new_volume, monkeypatch):
    volume = new_volume()
    monkeypatch.setenv("MWFS_KNOWN_BRICKS", str(volume.path / "notes"))
    mounting = volume.start_mounting()
    wait_for_end(mounting)
    volume.finish_mounting(mounting)
    assert os.listdir(volume.path) == []
    volume.unmount()
    assert len(os.listdir(volume.path / "notes")) == 3


@pytest.mark.needs_root
def test_a_mount_point_that_would_cover_the_control_socket(new_volume):
    volume = new_volume(programs=Programs(prefix=("unshare", "--mount")))
    mounting = volume.programs.start("mwfs", *volume.arguments()[:-1], "/run")
    wait_for_end(mounting)
    assert_refused(finish(mounting, check=False), FAILED, "/run/mwfs")


@pytest.mark.needs_root
def test_a_mount_point_that_would_cover_roots_second_choice_for_it(new_volume):
    script = 'mount -t tmpfs -o ro none /run && exec "$@"'
    volume = new_volume(programs=Programs(prefix=("unshare", "--mount", "sh", "-c", script, "-")))
    mounting = volume.programs.start("mwfs", *volume.arguments()[:-1], "/tmp")
    wait_for_end(mounting)
    assert_refused(finish(mounting, check=False), FAILED, "/tmp/mwfs-0")
