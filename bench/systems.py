"""Three-replica volumes of mwfs and of its peers, each brought up on the same test hosts."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from net import Host, run, wait_for


def listening(host: Host, port: int) -> bool:
    return bool(host.run("ss", "-Hltn", f"sport = :{port}").strip())


class Volume:
    NEEDS: tuple[str, ...] = ()  # Debian packages; "mwfs" stands for the checkout's programs
    NETWORKED = True
    MOUNTS_ONCE = False

    def __init__(self, servers: list[Host], scratch: Path, options: str) -> None:
        self.servers = servers
        self.scratch = scratch
        self.options = options
        self.log = scratch / "log"
        self.bricks = [scratch / f"brick{i + 1}" for i in range(len(servers))]
        for brick in self.bricks:
            brick.mkdir()

    def start(self) -> None:
        raise NotImplementedError

    def mount(self, client: Host, point: Path) -> None:
        raise NotImplementedError

    def settle(self, point: Path) -> None:
        """Return once the servers hold everything written so far; peers do by close()."""

    def check_whole(self, point: Path) -> None:
        """Raise if the volume is known to run on fewer than all of its servers."""


class MwfsDirs(Volume):
    """Three directory bricks, opened by the mount itself. Takes the programs from PATH."""

    NEEDS = ("mwfs",)
    NETWORKED = False
    MOUNTS_ONCE = True

    def start(self) -> None:
        pass

    def mount(self, client: Host, point: Path) -> None:
        self._mount(client, point, ",".join(map(str, self.bricks)))

    def settle(self, point: Path) -> None:
        run("mwfsctl", "sync", point)

    def check_whole(self, point: Path) -> None:
        # The sync waits only for bricks in service, so dropping one would stop the clock early.
        status = subprocess.run(["mwfsctl", "status", point], stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, text=True, errors="replace")
        if status.returncode:
            raise RuntimeError(f"not every brick is in service:\n{status.stdout}")

    def _mount(self, client: Host, point: Path, source: str, *extra: str) -> None:
        options = ",".join([*extra, self.options or "window=1M,multi-write=3,confirms=2"])
        client.start("env", f"MWFS_KNOWN_BRICKS={self.scratch}/known", "mwfs", "-f",
                     "-o", options, source, point, log=self.log)
        wait_for("the mount", lambda: os.path.ismount(point), 60)


class Mwfs(MwfsDirs):
    """A brick daemon on each server. Links use TLS, which neither peer does here."""

    NETWORKED = True
    MOUNTS_ONCE = False
    PORT = 7411

    def start(self) -> None:
        self.key = self.scratch / "key"
        run("mwfsctl", "keygen", self.key)
        self.daemons = [self.start_brick(i) for i in range(len(self.servers))]

    def start_brick(self, i: int) -> subprocess.Popen[bytes]:
        host = self.servers[i]
        daemon = host.start("mwfs-brick", "--listen", f"{host.address}:{self.PORT}",
                            "--key", self.key, self.bricks[i], log=self.log)
        wait_for("mwfs-brick", lambda: listening(host, self.PORT))
        return daemon

    def mount(self, client: Host, point: Path) -> None:
        source = ",".join(f"{host.address}:{self.PORT}" for host in self.servers)
        self._mount(client, point, source, f"key={self.key}")


class Gluster(Volume):
    """Debian's glusterfs-server, replica 3. `options` is key=value,... for `volume set`."""

    NEEDS = ("glusterfs-server", "glusterfs-client")

    def start(self) -> None:
        daemons = []
        for i, host in enumerate(self.servers):
            private = ""
            for path in ("/var/lib/glusterd", "/run/gluster", "/var/log/glusterfs"):
                own = self.scratch / f"state{i}" / Path(path).name
                own.mkdir(parents=True)
                private += f"mkdir -p {path}; mount --bind {shlex.quote(str(own))} {path}; "
            socket = "--xlator-option management.glusterd-sockfile=/run/gluster/cli"
            daemons.append(host.start("unshare", "-m", "sh", "-c",
                                      f"{private}exec glusterd -N {socket}", log=self.log))
            wait_for("glusterd", lambda: listening(host, 24007))

        def cli(*argv: object) -> str:
            return run("nsenter", "-t", daemons[0].pid, "-m", "-n", "gluster", "--mode=script",
                       "--glusterd-sock=/run/gluster/cli", *argv)

        for host in self.servers[1:]:
            cli("peer", "probe", host.address)
        wait_for("the pool",
                 lambda: cli("peer", "status").count("Peer in Cluster") == len(daemons) - 1)
        bricks = [f"{host.address}:{brick}" for host, brick in zip(self.servers, self.bricks)]
        cli("volume", "create", "v", "replica", len(bricks), *bricks, "force")
        for option in filter(None, self.options.split(",")):
            cli("volume", "set", "v", *option.split("="))
        cli("volume", "start", "v")

    def mount(self, client: Host, point: Path) -> None:
        client.start("glusterfs", "-N", "-s", self.servers[0].address, "--volfile-id", "v",
                     "-l", self.log, point, log=self.log)
        wait_for("the mount", lambda: os.path.ismount(point))


class MooseFs(Volume):
    """Debian's moosefs-*, three copies; the master shares the first server."""

    NEEDS = ("moosefs-master", "moosefs-chunkserver", "moosefs-client")

    def start(self) -> None:
        master = self.servers[0]
        exports = self.scratch / "exports"
        exports.write_text("* / rw,alldirs,admin,maproot=0:0\n")
        state = self._daemon_config("master", f"EXPORTS_FILENAME = {exports}\n")
        shutil.copy("/var/lib/mfs/metadata.mfs.empty", state / "metadata.mfs")
        master.start("mfsmaster", "-f", "-c", state / "config", log=self.log)
        wait_for("mfsmaster", lambda: listening(master, 9421))
        for host, brick in zip(self.servers, self.bricks):
            disks = brick.with_suffix(".disks")
            disks.write_text(f"{brick}\n")
            state = self._daemon_config(
                f"{brick.name}-state",
                f"MASTER_HOST = {master.address}\nHDD_CONF_FILENAME = {disks}\n")
            host.start("mfschunkserver", "-f", "-c", state / "config", log=self.log)
        wait_for("the chunk servers",
                 lambda: self.log.read_text().count("connected to Master") >= len(self.servers))

    def mount(self, client: Host, point: Path) -> None:
        client.start("mfsmount", "-f", "-H", self.servers[0].address, point, log=self.log)
        wait_for("the mount", lambda: os.path.ismount(point))
        client.run("mfssetgoal", len(self.servers), point)

    def _daemon_config(self, name: str, extra: str) -> Path:
        state = self.scratch / name
        state.mkdir()
        (state / "config").write_text(
            "WORKING_USER = root\nWORKING_GROUP = root\nNICE_LEVEL = 0\n"
            f"DATA_PATH = {state}\n{extra}")
        return state


class Bindfs(Volume):
    """No replication and no network: one local directory through FUSE, as a yardstick."""

    NEEDS = ("bindfs",)
    NETWORKED = False

    def start(self) -> None:
        pass

    def mount(self, client: Host, point: Path) -> None:
        client.start("bindfs", "-f", self.bricks[0], point, log=self.log)
        wait_for("the mount", lambda: os.path.ismount(point))


SYSTEMS: dict[str, type[Volume]] = {
    "mwfs": Mwfs, "mwfs-dirs": MwfsDirs, "gluster": Gluster, "moosefs": MooseFs, "bindfs": Bindfs,
}
