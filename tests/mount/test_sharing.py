"""Three mounts work on the same files, with exact results, while the bricks restart one by one."""

import contextlib
import fcntl
import os
import sqlite3

import pytest

from harness.child import Child
from harness.sharing import Team, verify_all, wait_for_health
from harness.support import opened

MODES = (0o700, 0o750, 0o755)  # one for each mount, to tell who made a name


@pytest.fixture(params=["brief", pytest.param("long", marks=pytest.mark.soak)])
def is_long(request):
    return request.param == "long"


@pytest.fixture
def mounts(new_hosted_mounts, is_long):
    return new_hosted_mounts("brick-timeout=1s" if is_long else "")[0]


@pytest.fixture
def through_restarts(mounts, is_long):
    """Runs a Team. The long form keeps each brick away until work has gone on without it."""
    def work(step, **options):
        steps = 20 if is_long else 3
        with Team(mounts, step, **options) as team:
            team.wait_for_steps(steps)
            for brick in mounts[0].bricks * (2 if is_long else 1):
                brick.kill()
                team.wait_for_steps(steps if is_long else 0)
                brick.start()
                team.wait_for_steps(steps)
                wait_for_health(mounts)
            return team.finish()

    return work


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf], ids=["flock", "fcntl"])
def test_a_counter_under_a_lock(mounts, through_restarts, lock):
    def count(root, *_):
        with opened(root / "counter", os.O_RDWR) as fd:
            lock(fd, fcntl.LOCK_EX)
            value = int(os.pread(fd, 100, 0))
            os.pwrite(fd, b"%d" % (value + 1), 0)
            return value

    (mounts[0].path / "counter").write_text("0")
    seen = sorted(sum(through_restarts(count), []))
    assert seen == list(range(len(seen)))
    assert [int((mount.path / "counter").read_text()) for mount in mounts] == [len(seen)] * 3
    verify_all(mounts)


def test_sqlite_with_a_rollback_journal(mounts, through_restarts):
    connections = {}  # kept open, so that each process relies on the pages that it has cached

    def execute(root, *statements):
        if root not in connections:
            connections[root] = sqlite3.connect(root / "db", timeout=30, isolation_level=None)
        return [connections[root].execute(statement).fetchall() for statement in statements]

    def insert(root, number, step):
        execute(root, "begin immediate", "update total set n = n + 1",
                f"insert into steps select n, {number}, {step}, randomblob(900) from total",
                "commit")

    Child(execute, mounts[0].path, "create table total as select 0 as n",
          "create table steps(n integer primary key, mount, step, filling)").result()
    # SQLite polls for its locks, so on any filesystem one writer could starve the others.
    counts = list(map(len, through_restarts(insert, lead=2)))
    for mount in mounts:
        assert Child(execute, mount.path, "pragma journal_mode", "pragma integrity_check",
                     "select n from total", "select mount, step from steps order by 1, 2"
                     ).result() == [
            [("delete",)], [("ok",)], [(sum(counts),)],
            [(number, step) for number, count in enumerate(counts) for step in range(count)]]
    assert list(verify_all(mounts)) == ["db"]


def create_exclusively(path, mode):
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))


@pytest.mark.parametrize("make", [os.mkdir, create_exclusively], ids=["mkdir", "O_EXCL"])
def test_each_name_has_one_maker(mounts, through_restarts, make):
    def try_to_make(root, number, step):
        with contextlib.suppress(FileExistsError):
            make(root / str(step), MODES[number])
            return str(step), MODES[number]

    results = through_restarts(try_to_make, lead=1)
    made = sorted(filter(None, sum(results, [])))
    assert [name for name, _ in made] == sorted(map(str, range(max(map(len, results)))))
    assert {name: item["mode"] for name, item in verify_all(mounts).items()} == dict(made)


def test_appends_from_all_are_whole_and_in_order(mounts, through_restarts):
    descriptors = {}

    def append(root, number, step):
        if root not in descriptors:
            descriptors[root] = os.open(root / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        line = b"%d %d %s\n" % (number, step, b"x" * (step * 997 % 5000))  # some span pages
        assert os.write(descriptors[root], line) == len(line)
        return line

    written = through_restarts(append, lead=20)
    lines = (mounts[0].path / "log").read_bytes().splitlines(keepends=True)
    assert len(lines) == sum(map(len, written))
    for number, own in enumerate(written):
        assert [line for line in lines if line.startswith(b"%d " % number)] == own
    verify_all(mounts)
