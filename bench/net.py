"""Test hosts on one machine: network namespaces joined by a switch, with no way out."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path


def run(*argv: object, check: bool = True, timeout: float = 600) -> str:
    """Run a command to its end and return what it printed."""
    done = subprocess.run(
        [str(a) for a in argv], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True, errors="replace", timeout=timeout,
    )
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(map(str, argv))[:120]}: {done.stdout.strip()[-400:]}")
    return done.stdout


def wait_for(what: str, holds: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what}: not within {seconds} s")
        time.sleep(0.05)


@dataclass
class Host:
    namespace: str
    address: str

    def command(self, *argv: object) -> list[str]:
        # nsenter keeps the mount namespace, so a mount made on a host is visible to the caller.
        return ["nsenter", f"--net=/run/netns/{self.namespace}", *map(str, argv)]

    def run(self, *argv: object, check: bool = True) -> str:
        return run(*self.command(*argv), check=check)

    def start(self, *argv: object, log: Path) -> subprocess.Popen[bytes]:
        with log.open("ab") as out:
            return subprocess.Popen(
                self.command(*argv), stdin=subprocess.DEVNULL, stdout=out, stderr=out,
                start_new_session=True,
            )

    def sent_bytes(self) -> int:
        return self._counters()[8]

    def received_bytes(self) -> int:
        return self._counters()[0]

    def pids(self) -> list[str]:
        return run("ip", "netns", "pids", self.namespace).split()

    def processor_seconds(self) -> float:
        """Of the threads that are running on this host now."""
        files = (path for pid in self.pids()
                 for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in files) / 1e9

    def _counters(self) -> list[int]:
        for line in self.run("cat", "/proc/net/dev").splitlines():
            if line.strip().startswith("eth0:"):
                return [int(field) for field in line.split(":")[1].split()]
        raise RuntimeError("no eth0")


class Network:
    """Each host's link carries `mbit` in each direction; 0 leaves it unshaped."""

    def __init__(self, mbit: int, scratch: Path) -> None:
        self.mbit = mbit
        self.scratch = scratch
        self.hosts: list[Host] = []
        self.switch = self._namespace("switch", "")
        self._bridge("br0")

    def add_host(self, delay_ms: float = 0) -> Host:
        """Add a host whose packets take `delay_ms` longer in each direction."""
        n = len(self.hosts)
        host, port = self._namespace(str(n), f"10.77.0.{n}"), f"port{n}"
        self.switch.run("ip", "link", "add", port, "type", "veth",
                        "peer", "name", "eth0", "netns", host.namespace)
        self.switch.run("ip", "link", "set", port, "up", "master", "br0")
        host.run("ip", "addr", "add", f"{host.address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        if self.mbit:
            self.shape(host, self.mbit)
        if delay_ms:
            self._delay(n, delay_ms)
        return host

    def shape(self, host: Host, mbit: int) -> None:
        """Limit a host's link to `mbit` in each direction."""
        for side, device in ((host, "eth0"), (self.switch, self._port(host))):
            side.run("tc", "qdisc", "replace", "dev", device, "root", "tbf",
                     "rate", f"{mbit}mbit", "burst", "128k", "latency", "20ms")

    def plug(self, host: Host, connected: bool) -> None:
        """Pull or restore a host's cable: its packets vanish, and no peer is told."""
        self.switch.run("bridge", "link", "set", "dev", self._port(host),
                        "state", 3 if connected else 0)

    def close(self) -> None:
        for host in reversed(self.hosts):
            for pid in run("ip", "netns", "pids", host.namespace, check=False).split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            run("ip", "netns", "del", host.namespace, check=False)

    def _port(self, host: Host) -> str:
        return f"port{self.hosts.index(host)}"

    def _namespace(self, name: str, address: str) -> Host:
        host = Host(f"mwfs-bench{os.getpid()}-{name}", address)
        run("ip", "netns", "add", host.namespace)
        self.hosts.append(host)
        host.run("ip", "link", "set", "lo", "up")
        return host

    def _bridge(self, name: str) -> None:
        self.switch.run("ip", "link", "add", name, "type", "bridge")
        self.switch.run("ip", "link", "set", name, "up")

    def _delay(self, n: int, delay_ms: float) -> None:
        # Kernels without netem: pass the link through VDE's wirefilter between two taps.
        near, far, hub = f"near{n}", f"far{n}", self.scratch / f"hub{n}"
        self._bridge(f"br{n}")
        self.switch.run("ip", "link", "set", f"port{n}", "master", f"br{n}")
        for tap, bridge in ((near, f"br{n}"), (far, "br0")):
            self.switch.run("ip", "tuntap", "add", tap, "mode", "tap")
            self.switch.run("ip", "link", "set", tap, "up", "master", bridge)
        log = self.scratch / "vde.log"
        # Both programs end when their input does.
        fed = ("sh", "-c", 'sleep infinity | "$@"', "sh")
        self.switch.start(*fed, "vde_switch", "--hub", "--tap", near, "--sock", hub, log=log)
        wait_for("the VDE hub", (hub / "ctl").exists)
        self.switch.start(*fed, "wirefilter", "-v", f"{hub}:tap://{far}", "-d", delay_ms, log=log)


@contextlib.contextmanager
def network(mbit: int, scratch: Path) -> Iterator[Network]:
    net = Network(mbit, scratch)
    try:
        yield net
    finally:
        net.close()
