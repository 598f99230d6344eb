"""Fixtures for remote bricks, on loopback or on the benchmark's test hosts."""

import contextlib
import itertools
import os
import shutil
import signal

import pytest
from net import Network

from .remote import PATIENT, RemoteBrick, reserve_port
from .support import unavailable
from .volume import Programs

PORT = 7411
LINK_MBIT = 500


@pytest.fixture
def key(scratch):
    Programs().run("mwfsctl", "keygen", scratch / "key")
    return scratch / "key"


@pytest.fixture
def brick_daemons(scratch):
    """The test's remote bricks. Each must end well, and pytest shows their logs on a failure."""
    bricks = []
    with contextlib.ExitStack() as reservations:
        yield bricks, reservations
        running = [brick for brick in bricks if brick.running()]
        for brick in running:
            brick.daemon.signal(signal.SIGTERM)
        statuses = [brick.daemon.wait() for brick in running]
    for brick in bricks:
        print(f"{brick.listen}:", *brick.log_lines()[-40:], sep="\n  ")
    assert statuses == [0] * len(running)
    assert all(brick.daemon.wait() in (0, -signal.SIGKILL) for brick in bricks if brick.daemon)


@pytest.fixture
def new_brick(scratch, key, brick_daemons):
    """Makes bricks that are not started yet. `at` is "unix", a name of loopback, or a test host."""
    bricks, reservations = brick_daemons

    def make(at="127.0.0.1", flags=None, disk=None):
        name = scratch / f"served-{len(bricks) + 1}"
        programs = Programs()
        if at == "unix":
            listen = f"unix:{name}.socket"
        elif isinstance(at, str):
            listen = f"{at}:{reservations.enter_context(reserve_port()).getsockname()[1]}"
        else:
            listen, programs = f"{at.address}:{PORT}", Programs(prefix=at.command())
        path = disk.path / "brick" if disk else name
        path.mkdir(exist_ok=True)
        flags = ["--key", key] if flags is None else flags
        bricks.append(RemoteBrick(path, listen, flags, name.with_suffix(".log"), disk, programs))
        return bricks[-1]

    return make


@pytest.fixture
def new_remote_volume(new_volume, new_brick, key):
    """Makes volumes that are not mounted yet. `bricks` is a list, or a number to start over TLS."""
    def make(options="", bricks=3, programs=Programs()):
        if isinstance(bricks, int):
            bricks = [new_brick().start() for _ in range(bricks)]
        options = ",".join(filter(None, [f"key={key},confirms=2", PATIENT, options]))
        return new_volume(options, bricks, programs=programs)

    return make


@pytest.fixture
def hosts(scratch, cover):
    """A network with no way out. Ask for it before any volume, so that it outlasts them."""
    for tool in itertools.filterfalse(shutil.which, ("ip", "nsenter", "tc")):
        unavailable(f"needs {tool}")
    os.makedirs("/run/netns", exist_ok=True)
    (scratch / "netns").mkdir()
    cover(scratch / "netns", "/run/netns")
    try:
        return Network(LINK_MBIT, scratch)
    except RuntimeError as error:
        unavailable(f"cannot make test hosts: {error}")


@pytest.fixture
def new_hosted_volume(hosts, new_brick, new_remote_volume):
    """Makes (volume, client, servers), with a started brick on each of three servers."""
    def make(options=""):
        client, *servers = [hosts.add_host() for _ in range(4)]
        bricks = [new_brick(server).start() for server in servers]
        volume = new_remote_volume(options, bricks, Programs(prefix=client.command()))
        return volume, client, servers

    return make
