"""What tells an administrator how things stand: logs, status, metrics, help and completion."""

import os
import pty
import re
import socket
import subprocess
from pathlib import Path

import pytest

from harness.remote import stopped, wait_for_all_links, wait_for_states
from harness.support import KIB, MIB, fsync_path, noise, opened, run, wait_until
from harness.volume import BUILD, Programs

CHECKOUT = Path(__file__).parents[2]
ODD_NAME = os.fsdecode(b'a "b"\n\x1b[2J\\\xff')


def samples(volume):
    lines = volume.control("metrics").stdout.splitlines()
    pattern = r'(mwfs_\w+)\{((?:\w+="(?:[^"\\]|\\["\\])*",?)+)\} (\S+)'
    matches = [re.fullmatch(pattern, line) for line in lines if not line.startswith("# ")]
    assert all(matches), lines
    return {(match[1], match[2]): float(match[3]) for match in matches}


def values(found, name, label=""):
    return [value for (known, labels), value in found.items() if known == name and label in labels]


def test_metrics_count_each_call_once_and_keep_any_name_as_text(new_volume):
    volume = new_volume(name=ODD_NAME).mount()
    (volume.path / "file").touch()
    for _ in range(7):
        fsync_path(volume.path / "file")
    found = samples(volume)
    buckets = values(found, "mwfs_call_duration_seconds_bucket", 'call="fsync"')
    assert buckets == sorted(buckets) and buckets[-2:] == [7, 7]
    assert values(found, "mwfs_call_duration_seconds_count", 'call="fsync"') == [7]
    assert values(found, "mwfs_call_duration_seconds_sum", 'call="fsync"')[0] > 0
    assert values(found, "mwfs_brick_in_service") == [1, 1, 1]
    assert values(found, "mwfs_healthy", r'a \"b\"\\x0a\\x1b[2J\\\\xff') == [1]


def test_status_and_metrics_answer_while_every_brick_is_down(new_remote_volume):
    volume = new_remote_volume("brick-timeout=1s").mount()
    with stopped(volume.bricks):
        wait_for_states(volume, *["absent"] * 3)
        assert "CANNOT WRITE" in volume.control("status", check=False).stdout.splitlines()[0]
        assert values(samples(volume), "mwfs_brick_in_service") == [0, 0, 0]


def test_status_names_the_brick_with_the_slow_link(new_hosted_volume, hosts):
    volume, _, servers = new_hosted_volume("multi-write=0,commit-buffer=16M")
    hosts.shape(servers[1], 20)
    wait_for_all_links(volume.mount())
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        def is_named():
            os.pwrite(fd, noise(MIB), 0)
            return "Brick 2 is the slow one" in volume.control("status", check=False).stdout

        wait_until(is_named, "status to name it")
    hosts.shape(servers[1], 500)


def test_status_has_colour_only_on_a_terminal(volume):
    def on_terminal(**environment):
        ours, theirs = pty.openpty()
        subprocess.run(volume.programs.command("mwfsctl", "status", volume.path), stdout=theirs,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment})
        text = os.read(ours, 4 * KIB)
        os.close(ours), os.close(theirs)
        return text

    assert b"\x1b[32mhealthy\x1b[0m" in on_terminal()
    assert b"\x1b" not in on_terminal(NO_COLOR="1")
    assert "\x1b" not in volume.control("status").stdout


def test_a_brick_tells_systemd_when_it_is_ready_and_gives_the_journal_priorities(new_brick, scratch,
                                                                                 monkeypatch):
    brick = new_brick()
    brick.log.touch()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(scratch / "notify"))
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(scratch / "notify"))
        monkeypatch.setenv("JOURNAL_STREAM", f"{brick.log.stat().st_dev}:{brick.log.stat().st_ino}")
        brick.start()
        assert systemd.recv(100) == b"READY=1"
    brick.connect().close()
    assert brick.log_lines()[0].startswith("<6>serving")


def test_a_flood_of_complaints_is_cut_short(new_volume, capfd):
    volume = new_volume().mount()
    for number in range(600):
        (volume.path / str(number)).write_text("data")
    volume.sync()
    for number in range(600):
        (volume.bricks[0].path / str(number)).write_text("evil")
    assert "600 repaired" in volume.control("scrub").stdout
    lines = capfd.readouterr().err.splitlines()
    assert 200 <= len(lines) < 500 and any("left out" in line for line in lines)


def commands():
    return re.findall(r"^  ([a-z-]+) ", Programs().run("mwfsctl", "--help").stdout, re.M)


@pytest.mark.parametrize("program", ["mwfs", "mwfs-brick", "mwfsctl"])
def test_the_help_and_the_manual_have_the_same_flags_and_commands(program):
    manual = (CHECKOUT / f"man/{program}.8").read_text()
    in_help = set(re.findall(r"--([a-z-]+)", Programs().run(program, "--help").stdout))
    synopsis = manual.split(".Sh SYNOPSIS")[1].split(".Sh ")[0]
    assert in_help | {"help", "version"} == set(re.findall(r"Fl -([a-z-]+)", synopsis))
    if program == "mwfsctl":
        assert commands() == re.findall(r"^\.Cm (\S+)", synopsis, re.M)
        assert all(f"\n.It Cm {command}\n" in manual for command in commands())


def test_completion_offers_commands_flags_options_and_mount_points(volume):
    def offers(*words):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                  '"_${1%-brick}" "$1" "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
        return run("bash", "-c", script, CHECKOUT / "packaging/completion.bash", *words,
                   env={"PATH": f"{BUILD}/src:{os.environ['PATH']}"}).stdout.splitlines()

    assert offers("mwfsctl", "") == commands()
    assert offers("mwfsctl", "status", "--wa") == ["--wait", "--watch"]
    assert offers("mwfsctl", "scrub", str(volume.path)[:-1]) == [str(volume.path)]
    assert offers("mwfs", "-o", "ro,conf") == ["ro,confirms="]
    assert offers("mwfs-brick", "--l") == ["--listen"]
