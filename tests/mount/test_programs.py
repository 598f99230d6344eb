"""Programs that people run on a filesystem."""

import contextlib
import os
import sqlite3

import pytest

from harness import tree
from harness.child import Child
from harness.support import run

HEADERS = "/usr/include/linux"


def test_cp_copies_a_source_tree(volume, local):
    for destination in (local, volume.path):
        run("cp", "-a", HEADERS, destination)
    copy = volume.verify()
    assert len(copy) > 500
    tree.assert_same(copy, tree.snapshot(local), tree.COPIED, "the copy")
    run("rm", "-r", volume.path / "linux")
    assert volume.verify() == {}


@pytest.mark.needs_tools("git")
def test_git_clones_commits_and_checks(volume, local):
    def git(directory, *arguments):
        settings = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        # Variables such as GIT_DIR would point the test at somebody's repository.
        inherited = {name: value for name, value in os.environ.items() if "GIT_" not in name}
        return run("git", "-C", directory, "-c", "user.name=Test", "-c", "user.email=test@invalid",
                   *arguments, env={**inherited, **settings}).stdout

    run("cp", "-a", f"{HEADERS}/netfilter", local)
    git(local, "init")
    git(local, "add", ".")
    git(local, "commit", "-m", "First")
    clone = volume.path / "clone"
    git(volume.path, "clone", "--no-local", local, clone)
    git(clone, "mv", "netfilter", "moved")
    git(clone, "commit", "-m", "Second")
    git(clone, "gc")
    volume.verify()
    git(clone, "fsck", "--full", "--strict")
    assert git(clone, "status", "--porcelain") == ""
    assert git(clone, "log", "--format=%s").split() == ["Second", "First"]


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_sqlite_takes_two_writers(volume, journal_mode):
    def connected():
        return contextlib.closing(sqlite3.connect(volume.path / "db", timeout=60))

    def insert(writer):
        with connected() as database:
            for _ in range(15):
                with database:
                    database.executemany("INSERT INTO rows VALUES (?, randomblob(3000))",
                                         [(writer,)] * 20)

    with connected() as database:
        assert database.execute(f"PRAGMA journal_mode={journal_mode}").fetchone() == (journal_mode,)
        database.execute("CREATE TABLE rows (writer, data)")
    for child in [Child(insert, writer) for writer in (1, 2)]:
        child.result()
    with connected() as database:
        database.execute("VACUUM")
    volume.verify()
    with connected() as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        counts = database.execute("SELECT writer, count(*) FROM rows GROUP BY writer").fetchall()
        assert counts == [(1, 300), (2, 300)]


@pytest.mark.needs_tools("fio")
def test_fio_verifies_what_it_wrote(volume, local):
    def fio(*options):
        run("fio", f"--directory={volume.path}", "--size=4M", "--rw=randwrite", "--verify=crc32c",
            "--verify_fatal=1", *options,
            "--name=buffered", "--ioengine=psync", "--bsrange=512-64k", "--fsync=64",
            "--name=direct", "--ioengine=libaio", "--direct=1", "--iodepth=8", "--bs=16k",
            "--name=mapped", "--ioengine=mmap", "--bs=4k", cwd=local)

    fio()
    assert len(volume.verify()) == 3
    fio("--verify_only")
