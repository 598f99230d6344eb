"""PostgreSQL keeps every committed transaction when the mount under it is killed."""

import os
import signal
from pathlib import Path

import pytest

from harness.support import NOBODY, finish, unavailable, wait_until
from harness.volume import Programs

pytestmark = pytest.mark.needs_root


class Postgres:
    """A server that listens only on a socket in `home`."""

    def __init__(self, data, home):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_amcheck"))
        if not found:
            unavailable("needs PostgreSQL")
        self.data, self.home = data, home
        for directory in (data, home):
            directory.mkdir(0o700)
            os.chown(directory, NOBODY, NOBODY)
        self.programs = Programs(prefix=(
            "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "env", "-i",
            "--chdir=/", f"PATH={found[-1].parent}", f"PGHOST={home}", "PGDATABASE=postgres"))
        self.programs.run("initdb", "--data-checksums", data)

    def start(self):
        self.server = self.programs.start("postgres", "-D", self.data, "-k", self.home, "-h", "",
                                          "-c", "restart_after_crash=off")

        def is_ready():
            assert self.server.poll() is None, self.server.communicate()
            return self.programs.run("pg_isready", check=False).returncode == 0

        wait_until(is_ready, "PostgreSQL", seconds=60)

    def stop(self, how):
        self.server.send_signal(how)
        finish(self.server, check=False)

    def number(self, query):
        return int(self.programs.run("psql", "-Atc", query).stdout)


def test_pgbench_survives_a_killed_mount(volume, scratch):
    postgres = Postgres(volume.path / "data", scratch / "postgres")
    postgres.start()
    postgres.programs.run("pgbench", "--initialize")
    bench = postgres.programs.start("pgbench", "--client=3", "--time=150", "--log",
                                    f"--log-prefix={postgres.home}/done")
    wait_until(lambda: postgres.number("SELECT count(*) FROM pgbench_history") > 300, "pgbench")
    volume.kill()
    finish(bench, check=False)
    postgres.stop(signal.SIGQUIT)
    committed = sum(len(log.read_text().splitlines()) for log in postgres.home.glob("done*"))
    volume.clear_dead_mount()

    volume.mount()
    postgres.start()
    assert 300 <= committed <= postgres.number("SELECT count(*) FROM pgbench_history")
    assert postgres.number("SELECT (SELECT sum(delta) FROM pgbench_history)"
                           " - (SELECT sum(abalance) FROM pgbench_accounts)") == 0
    postgres.programs.run("pg_amcheck", "--install-missing", "--heapallindexed")
    postgres.stop(signal.SIGINT)
