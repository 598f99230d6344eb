"""Who sends each byte to whom, by the counters of the test hosts' interfaces."""

import os
from collections import namedtuple

import pytest

from harness import tree
from harness.load import Writer, make_tree
from harness.remote import stopped, unreachable, verify_once_healed, wait_for_all_links
from harness.support import KIB, MIB, PAGE, assert_stays, noise, opened, wait_until

DATA = noise(16 * MIB)
HEADERS = 1.05
# What a host sends besides data: TCP's acknowledgements, confirms, and pings.
CHATTER = 0.1

Traffic = namedtuple("Traffic", "sent received")


def traffic_of_a_write(volume, hosts):
    """For each host, in bytes for each byte written."""
    def counters():
        return [(host.sent_bytes(), host.received_bytes()) for host in hosts]

    volume.sync()
    before = counters()
    with opened(volume.path / "file", os.O_WRONLY | os.O_CREAT) as fd:
        assert os.write(fd, DATA) == len(DATA)
    volume.sync()
    after = counters()
    assert all((brick.path / "file").read_bytes() == DATA for brick in volume.bricks)
    return [Traffic(*((now - then) / len(DATA) for then, now in zip(old, new)))
            for old, new in zip(before, after)]


@pytest.mark.parametrize("options, copies", [
    ("multi-write=3", 1),
    ("multi-write=3,chain=off,confirms=3", 1),
    ("multi-write=2,confirms=1", 1),
    ("multi-write=3,redundancy=2", 2),
    ("multi-write=0", 3)])
def test_the_client_sends_its_copies_and_the_bricks_the_rest(new_hosted_volume, options, copies):
    volume, client, servers = new_hosted_volume(options)
    own, *bricks = traffic_of_a_write(wait_for_all_links(volume.mount()), [client, *servers])
    assert copies <= own.sent <= copies * HEADERS
    assert 3 - copies <= sum(brick.sent for brick in bricks) <= 3 - copies + 3 * CHATTER
    assert all(1 <= brick.received <= HEADERS + CHATTER for brick in bricks)
    status = volume.status()
    assert status["counters"]["blocks_resent"] == 0
    assert sum(brick["sent_bytes"] for brick in status["bricks"]) / len(DATA) == pytest.approx(
        copies, rel=HEADERS - 1)


@pytest.mark.parametrize("chain, by_entry, by_others", [("on", 1, 1), ("off", 2, 0)])
def test_one_sequence_enters_at_the_best_brick(new_hosted_volume, chain, by_entry, by_others):
    volume, client, servers = new_hosted_volume(f"multi-write=1,map=090,chain={chain}")
    own, first, entry, third = traffic_of_a_write(wait_for_all_links(volume.mount()),
                                                  [client, *servers])
    assert 1 <= own.sent <= HEADERS
    assert by_entry <= entry.sent <= by_entry + 2 * CHATTER
    assert by_others <= first.sent + third.sent <= by_others + 2 * CHATTER


@pytest.mark.needs_tools("nft")
def test_writes_go_on_where_two_bricks_cannot_reach_each_other(new_hosted_volume):
    volume, _, servers = new_hosted_volume("confirms=3,brick-timeout=1s")
    wait_for_all_links(volume.mount())
    servers[0].run("nft", "add table ip wall;"
                   "add chain ip wall input { type filter hook input priority 0; };"
                   f"add rule ip wall input ip saddr {servers[1].address} drop")
    Writer(volume.path / "during", DATA[:4 * MIB]).result()
    wait_until(lambda: unreachable(volume) == [[2], [1], []], "status to name the pair")
    Writer(volume.path / "after", DATA[:4 * MIB]).result()
    assert "reach" in volume.control("status", check=False).stdout

    servers[0].run("nft", "delete table ip wall")
    assert list(verify_once_healed(wait_for_all_links(volume))) == ["after", "during"]


def test_the_map_decides_the_ranks_and_the_entries(new_remote_volume):
    volume = wait_for_all_links(new_remote_volume("map=58001", bricks=7).mount())
    (volume.path / "file").write_bytes(DATA[:4 * MIB])
    volume.sync()
    bricks = volume.status()["bricks"]
    by_rank = [brick["number"] for brick in sorted(bricks, key=lambda brick: brick["rank"])]
    assert (by_rank[:2], set(by_rank[2:6]), by_rank[6:]) == ([4, 5], {2, 3, 6, 7}, [1])
    assert all(brick["latency_seconds"] > 0 for brick in bricks)
    assert bricks[0]["sent_bytes"] < 64 * KIB < bricks[3]["sent_bytes"]


def test_seven_bricks_run_a_redundant_plan(new_remote_volume):
    rules = "multi-write=3,redundancy=2,confirms=5,map=2345678"
    volume = wait_for_all_links(new_remote_volume(rules, bricks=7).mount())
    (volume.path / "file").write_bytes(DATA[:8 * MIB])
    volume.sync()
    status = volume.status()
    assert status["quorum"] == {"confirms": 5, "commits": 5}
    assert status["counters"]["blocks_resent"] == 0
    sent = [brick["sent_bytes"] / (8 * MIB) for brick in status["bricks"]]
    assert 2 <= sum(sent[:3]) <= 2 * HEADERS and sum(sent[3:]) < 0.01
    make_tree(volume.path / "tree")
    volume.verify()


def test_four_of_seven_bricks_do_not_confirm_for_five(new_remote_volume):
    volume = new_remote_volume("multi-write=3,redundancy=2,confirms=5,window=0", bricks=7).mount()
    (wait_for_all_links(volume).path / "file").touch()
    volume.sync()
    with stopped(volume.bricks[4:]):
        writer = Writer(volume.path / "file", DATA[:PAGE])
        volume.wait_for_waiting_calls()
        assert_stays(lambda: writer.answered == 0, "the write waits for a fifth holder")
    writer.result()
    volume.sync()
    volume.assert_bricks_show(tree.snapshot(volume.path))
