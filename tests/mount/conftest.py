"""Fixtures for the tests on real mounts. The programs come from $MWFS_BUILD, or else build/."""

import functools
import itertools
import os
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness.history", "harness.support", "harness.oracle",
                               "harness.releases", "harness.remote", "harness.sharing",
                               "harness.volume")

from harness import machine  # noqa: E402
from harness.disk import Disk  # noqa: E402
from harness.support import GIB, NOBODY, run, unavailable  # noqa: E402
from harness.volume import BUILD, DirectoryBrick, Programs, Volume  # noqa: E402
from harness.remote_fixtures import (  # noqa: E402, F401
    brick_daemons, hosts, key, new_brick, new_hosted_volume, new_remote_volume)
from harness.sharing import new_hosted_mounts, new_mounts  # noqa: E402, F401

DEADLINE_MINUTES = 3
SOAK_DEADLINE_MINUTES = 60


def pytest_addoption(parser):
    parser.addoption("--share", default="1/1", metavar="K/N",
                     help="run every Nth test from the Kth on, so that N runs share the work")
    parser.addoption("--soak", action="store_true",
                     help="run the tests that are long or are timed, and no others")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    share, shares = map(int, config.getoption("share").split("/"))
    chosen = [item for item in items
              if bool(item.get_closest_marker("soak")) == config.getoption("soak")]
    items[:] = chosen[share - 1::shares]


class Session:
    """What lasts for the whole run."""

    def __init__(self):
        os.umask(0o022)
        # /tmp is often in memory, and then lacks some of what a local disk does.
        parent = os.environ.get("TMPDIR", "/var/tmp")
        self.top = Path(tempfile.mkdtemp(prefix="mwfs-test-", dir=parent)).resolve()
        self.top.chmod(0o755)
        self.lack_of_root = self._isolate()
        machine.adopt_orphans()
        self.watchdog = machine.Watchdog(self.top)
        os.environ.update({machine.MARK: str(self.top), "LC_ALL": "C",
                           "LIBMOUNT_UTAB": str(self.top / "utab"),
                           "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test has run out of time"))

    def _isolate(self):
        if os.geteuid() != 0:
            return "needs root"
        try:
            machine.enter_private_namespace(in_use=(self.top, BUILD, Path(__file__).resolve()))
        except PermissionError:
            return "needs root's right to make a mount namespace"
        return None

    @functools.cached_property
    def lack_of_fuse(self):
        if not os.access("/dev/fuse", os.R_OK | os.W_OK):
            return "cannot mount: /dev/fuse is missing, or closed to this user"
        if os.geteuid() == 0 and self.lack_of_root:
            return "cannot mount: root lacks the right to"
        return None if shutil.which("fusermount3") else "cannot mount: fusermount3 is missing"


@pytest.fixture(scope="session")
def session():
    if not (BUILD / "src/mwfs").exists():
        pytest.exit(f"{BUILD}/src/mwfs is missing; build it, or set MWFS_BUILD", returncode=1)
    session = Session()
    yield session
    session.watchdog.stop()


@pytest.fixture(autouse=True)
def scratch(request, session):
    """The test's own directory. All that is mounted or running in it goes with it."""
    if request.node.get_closest_marker("needs_root") and session.lack_of_root:
        unavailable(session.lack_of_root)
    for marker in request.node.iter_markers("needs_tools"):
        for tool in itertools.filterfalse(shutil.which, marker.args):
            unavailable(f"needs {tool}")
    directory = Path(tempfile.mkdtemp(prefix="", dir=session.top))
    directory.chmod(0o755)
    os.environ["MWFS_KNOWN_BRICKS"] = str(directory / "known-bricks")
    is_long = request.node.get_closest_marker("soak")
    with session.watchdog.armed(SOAK_DEADLINE_MINUTES if is_long else DEADLINE_MINUTES):
        yield directory
        machine.clean_up(session.top, directory)


@pytest.fixture
def privileged(session):
    if session.lack_of_root:
        unavailable(session.lack_of_root)


@pytest.fixture
def figure(request, capsys):
    """Prints a measurement, whether the test passes or not."""
    def show(text):
        with capsys.disabled():
            print(f"\n{request.node.name}: {text}")

    return show


@pytest.fixture
def local(scratch):
    (scratch / "local").mkdir()
    return scratch / "local"


@pytest.fixture
def new_volume(scratch, session, brick_daemons):  # noqa: F811 (bricks must outlive their mounts)
    """Makes volumes that are not mounted yet. `bricks` is a list, or a number of directories."""
    if session.lack_of_fuse:
        unavailable(session.lack_of_fuse)
    volumes = []

    def make(options="confirms=2", bricks=3, name=None, programs=Programs()):
        path = scratch / (name or f"mount-{len(volumes) + 1}")
        path.mkdir()
        if isinstance(bricks, int):
            bricks = [DirectoryBrick(Path(f"{path}-brick-{k + 1}")) for k in range(bricks)]
            for brick in bricks:
                brick.path.mkdir()
        volumes.append(Volume(path, bricks, options, programs))
        return volumes[-1]

    yield make
    # Every daemon must end well, and only one that ends by itself is checked for leaks.
    machine.thaw_all(scratch)
    for volume in reversed(volumes):
        if volume.daemon and volume.is_mounted():
            volume.unmount()


@pytest.fixture
def volume(new_volume):
    """Three directory bricks, mounted."""
    return new_volume().mount()


@pytest.fixture
def bricks_on_disks(scratch, privileged):
    """Makes bricks that each have a disk of their own."""
    if not shutil.which("mkfs.ext4"):
        unavailable("needs mkfs.ext4")

    def make(sizes=(GIB, GIB, GIB), inodes=None):
        disks = [Disk(scratch / f"disk-{k + 1}", size, inodes) for k, size in enumerate(sizes)]
        for disk in disks:
            (disk.path / "brick").mkdir()
        return [DirectoryBrick(disk.path / "brick", disk) for disk in disks]

    return make


@pytest.fixture
def cover(privileged):
    """Puts a scratch file or directory over one of the machine's, in our namespace alone."""
    covered = []

    def bind(replacement, path):
        run("mount", "--no-mtab", "--bind", replacement, path)
        covered.append(path)

    yield bind
    for path in reversed(covered):
        machine.detach(path)


@pytest.fixture
def fresh_machine(scratch, cover):
    """An empty /var/lib and /etc/fstab."""
    (scratch / "var-lib").mkdir()
    cover(scratch / "var-lib", "/var/lib")
    if os.path.exists("/etc/fstab"):
        (scratch / "fstab").touch()
        cover(scratch / "fstab", "/etc/fstab")


@pytest.fixture
def ordinary_user(scratch, cover):
    """The programs as `nobody` runs them, whose home is scratch/home."""
    # Without udev /dev/fuse is root's alone. The node needs a filesystem that allows devices.
    tools = scratch / "tools"
    tools.mkdir()
    run("mount", "--no-mtab", "-t", "tmpfs", "-o", "mode=755", "tools", tools)
    os.mknod(tools / "fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    (tools / "fuse").chmod(0o666)
    cover(tools / "fuse", "/dev/fuse")
    # The build directory may be out of that user's reach.
    for name in ("mwfs", "mwfs-brick", "mwfsctl"):
        shutil.copyfile(BUILD / "src" / name, tools / name)
        (tools / name).chmod(0o755)
    home = scratch / "home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    return Programs(tools, prefix=(
        "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
        "env", "--chdir=/", "--unset=XDG_DATA_HOME", "--unset=XDG_RUNTIME_DIR",
        "--unset=MWFS_KNOWN_BRICKS", f"HOME={home}"))
