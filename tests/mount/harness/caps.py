"""A cap on memory and time. ASan reserves terabytes of addresses, so it is on resident memory."""

import contextlib
import os
import re
import signal
import threading
import time
from pathlib import Path

from .remote import is_sanitized
from .support import KIB, MIB

SECONDS = 90


def _peak_bytes(pid):
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * KIB if found else 0  # it has ended


@contextlib.contextmanager
def capped(*daemons):
    """Past either cap the daemons are killed, which also ends the calls that wait for them."""
    most_bytes = (1024 if is_sanitized() else 256) * MIB
    deadline = time.monotonic() + SECONDS
    is_over, excesses = threading.Event(), []

    def watch():
        is_last_look = False
        while not (excesses or is_last_look):
            is_last_look = is_over.wait(0.02)
            peak = max(_peak_bytes(daemon.pid) for daemon in daemons)
            if peak > most_bytes:
                excesses.append(f"a daemon took {peak // MIB} MiB")
            if time.monotonic() > deadline:
                excesses.append(f"it took over {SECONDS} s")
        for daemon in daemons if excesses else ():
            os.kill(daemon.pid, signal.SIGKILL)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()
        assert not excesses
