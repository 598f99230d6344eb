"""Under ASan, a daemon is checked for leaks however it is ended, and has none."""

import os
import signal

import pytest

from harness.machine import detach
from harness.remote import is_sanitized
from harness.support import opened

ENDINGS = {
    "SIGTERM": lambda volume: volume.daemon.signal(signal.SIGTERM),
    "unmount": lambda volume: volume.programs.run("fusermount3", "-u", volume.path),
}


@pytest.fixture
def has_report(scratch, monkeypatch):
    """What only globals point to is made to count as leaked, so that each check has a finding."""
    if not is_sanitized():
        pytest.skip("needs a build with ASan")
    options = f"use_globals=0:exitcode=0:symbolize=0:log_path={scratch}/report"
    monkeypatch.setenv("LSAN_OPTIONS", options)
    return lambda daemon: "LeakSanitizer" in (scratch / f"report.{daemon.pid}").read_text()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_mount_in_the_background_is_checked(has_report, new_volume, ending):
    volume = new_volume()
    volume.mount_in_background()
    ENDINGS[ending](volume)
    assert volume.daemon.wait() == 0 and has_report(volume.daemon)


def test_a_brick_is_checked(has_report, new_brick):
    brick = new_brick().start()
    brick.stop()
    assert has_report(brick.daemon)


def test_a_signal_after_a_lazy_unmount_leaves_the_next_mount_and_no_leak(volume, new_volume):
    successor = new_volume()
    successor.path = volume.path
    lingering, volume.daemon = volume.daemon, None
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT):
        detach(volume.path)
        successor.mount()
        lingering.signal(signal.SIGTERM)
        assert lingering.wait() == 0
    assert successor.status()["healthy"]
