"""Bricks that mwfs-brick serves, and the addresses that they listen on."""

import contextlib
import os
import signal
import socket
from pathlib import Path

from .support import wait_until
from .volume import BUILD, Daemon, Programs

TCP_LISTEN = "0A"
UNIX_LISTEN = "00010000"

# For tests in which no brick is to time out, however busy the machine is.
PATIENT = "brick-timeout=10min"
# A restarted brick cannot tell that a mount has died, so the next mount waits its lease out.
SHORT_LEASE = "lease-timeout=2s"


def is_sanitized():
    return b"__asan_init" in (BUILD / "src/mwfs-brick").read_bytes()


def reserve_port():
    """A socket that never listens, so a brick may take its port and nothing else is given it."""
    if socket.has_dualstack_ipv6():
        holder = socket.socket(socket.AF_INET6)
        holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    else:
        holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))
    return holder


def _is_listening(pid):
    """Connecting would tell too, but would put a line in the brick's log."""
    def rows(table):
        path = Path(f"/proc/{pid}/net/{table}")
        return map(str.split, path.read_text().splitlines()[1:]) if path.exists() else []

    with contextlib.suppress(OSError):
        inodes = [row[9] for row in (*rows("tcp"), *rows("tcp6")) if row[3] == TCP_LISTEN]
        inodes += [row[6] for row in rows("unix") if row[3] == UNIX_LISTEN]
        own = set(map(os.readlink, Path(f"/proc/{pid}/fd").iterdir()))
        return any(f"socket:[{inode}]" in own for inode in inodes)
    return False


class RemoteBrick:
    """It listens at `listen`, and is `address` in SOURCE. `flags` give its key, or none."""

    def __init__(self, path, listen, flags, log, disk=None, programs=Programs()):
        self.path = path
        self.address = self.listen = listen
        self.flags = flags
        self.log = log
        self.disk = disk
        self.programs = programs
        self.daemon = None

    def arguments(self):
        return ["--listen", self.listen, *self.flags, self.path]

    def running(self):
        return bool(self.daemon and self.daemon.running())

    def start(self):
        command = self.programs.command("mwfs-brick", *self.arguments())
        to_log = (os.POSIX_SPAWN_OPEN, 2, self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self.daemon = Daemon(os.posix_spawnp(command[0], command, os.environ,
                                             file_actions=[to_log]))

        def listening():
            assert self.running(), f"{command} ended: {self.log_lines()}"
            return _is_listening(self.daemon.pid)

        wait_until(listening, "the brick to listen")
        return self

    def stop(self):
        self.daemon.signal(signal.SIGTERM)
        assert self.daemon.wait() == 0

    def kill(self):
        self.daemon.signal(signal.SIGKILL)
        assert self.daemon.wait() == -signal.SIGKILL

    def connect(self):
        """To a brick on loopback."""
        host, _, port = self.listen.rpartition(":")
        return socket.create_connection((host, int(port)), timeout=60)

    def log_lines(self):
        return self.log.read_text(errors="replace").splitlines() if self.log.exists() else []


@contextlib.contextmanager
def stopped(bricks):
    """Their links stay open, and nothing answers on them."""
    with contextlib.ExitStack() as stack:
        for brick in bricks:
            stack.enter_context(brick.daemon.stopped())
        yield


def states(volume):
    return [brick["state"] for brick in volume.status()["bricks"]]


def unreachable(volume):
    return [brick["unreachable"] for brick in volume.status()["bricks"]]


def wait_for_states(volume, *expected):
    wait_until(lambda: states(volume) == list(expected), f"the bricks to be {expected}")


def wait_for_all_links(volume):
    """Until then the mount sends some copies itself."""
    volume.control("status", "--wait")
    wait_until(lambda: not any(unreachable(volume)), "the bricks to reach each other")
    return volume


def verify_once_healed(volume):
    volume.control("status", "--wait")
    return volume.verify()


def cut_power(bricks):
    for brick in bricks:
        brick.daemon.signal(signal.SIGKILL)
        brick.disk.cut_power()


def restore_power(bricks):
    for brick in bricks:
        brick.daemon.wait()
        brick.disk.restore_power()
        brick.start()
