"""Each kind of address, and each way to secure it, carries a whole volume."""

import socket

import pytest

from harness import tree
from harness.load import make_tree
from harness.remote import (PATIENT, states, verify_once_healed, wait_for_all_links,
                            wait_for_states)
from harness.support import MIB, assert_stays, noise, unavailable, wait_until
from harness.volume import DirectoryBrick, Programs


def assert_holds_a_tree(volume, local):
    make_tree(local)
    make_tree(volume.path)
    tree.assert_same(volume.verify(), tree.snapshot(local), tree.CONTENT,
                     "against a local directory")
    assert [brick["address"] for brick in volume.status()["bricks"]] == [
        brick.address for brick in volume.bricks]


def require_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("loopback has no IPv6 address")


@pytest.mark.parametrize("at", ["127.0.0.1", "[::1]", "localhost"])
def test_a_tree_over_tls(new_remote_volume, new_brick, local, at):
    if at == "[::1]":
        require_ipv6()
    volume = new_remote_volume(bricks=[new_brick(at).start() for _ in range(3)]).mount()
    assert_holds_a_tree(wait_for_all_links(volume), local)


@pytest.mark.parametrize("at, flags, option", [
    ("127.0.0.1", ["--insecure"], ",insecure"), ("unix", [], "")], ids=["insecure", "unix"])
def test_a_tree_with_no_key(new_volume, new_brick, local, at, flags, option):
    bricks = [new_brick(at, flags).start() for _ in range(3)]
    volume = new_volume(f"confirms=2,{PATIENT}{option}", bricks).mount()
    assert_holds_a_tree(wait_for_all_links(volume), local)


@pytest.mark.parametrize("kinds", [
    ("directory", "127.0.0.1", "unix"), ("127.0.0.1", "directory", "directory")], ids="+".join)
def test_directory_and_remote_bricks_mix(new_remote_volume, new_brick, local, kinds):
    bricks = [DirectoryBrick(new_brick().path) if kind == "directory" else new_brick(kind).start()
              for kind in kinds]
    assert_holds_a_tree(wait_for_all_links(new_remote_volume("confirms=3", bricks).mount()), local)


def test_directory_bricks_may_later_be_served_in_another_order(new_remote_volume, new_brick):
    served = [new_brick() for _ in range(3)]
    volume = new_remote_volume(bricks=[DirectoryBrick(brick.path) for brick in served]).mount()
    make_tree(volume.path)
    expected = tree.snapshot(volume.path)
    volume.unmount()
    volume.bricks = [brick.start() for brick in reversed(served)]
    volume.mount()
    assert [brick["address"] for brick in volume.status()["bricks"]] == [
        brick.address for brick in served]
    tree.assert_same(volume.verify(), expected, tree.EVERYTHING, "once served")


def test_bricks_reach_each_other_where_they_advertise(hosts, new_remote_volume, new_brick):
    """The mount has each brick on a network that the other bricks are not part of."""
    client, *servers = [hosts.add_host() for _ in range(4)]
    bricks = [new_brick(server) for server in servers]
    for number, (brick, server) in enumerate(zip(bricks, servers), 1):
        client.run("ip", "address", "add", f"10.78.{number}.1/24", "dev", "eth0")
        server.run("ip", "address", "add", f"10.78.{number}.2/24", "dev", "eth0")
        port = brick.listen.rpartition(":")[2]
        brick.flags += ["--advertise", brick.listen]
        brick.listen, brick.address = f"0.0.0.0:{port}", f"10.78.{number}.2:{port}"
        brick.start()
    volume = new_remote_volume("", bricks, Programs(prefix=client.command())).mount()
    make_tree(wait_for_all_links(volume).path)
    volume.verify()


def named_with_loopback(bricks, own):
    """As the mount on the host of brick `own` may have them."""
    return [DirectoryBrick(f"127.0.0.1:{brick.listen.rpartition(':')[2]}") if brick is own
            else brick for brick in bricks]


def listen_everywhere(brick):
    brick.listen = f"0.0.0.0:{brick.listen.rpartition(':')[2]}"
    return brick.start()


def test_mounts_that_name_their_own_brick_by_loopback(hosts, new_remote_volume, new_brick):
    servers = [hosts.add_host() for _ in range(3)]
    bricks = [listen_everywhere(new_brick(server)) for server in servers]
    mounts = [new_remote_volume("", named_with_loopback(bricks, brick),
                                Programs(prefix=server.command())).mount()
              for brick, server in zip(bricks, servers)]

    def books():
        return [(brick.path / ".mwfs/addresses").read_bytes() for brick in bricks]

    wait_until(lambda: all(other.address.encode() in book for brick, book in zip(bricks, books())
                           for other in bricks if other is not brick), "addresses that work")
    settled = books()
    for mount in mounts[1:]:
        mount.unmount()
    mounts[0].remount()
    wait_for_all_links(mounts[0])
    assert books() == settled


def test_a_brick_added_by_loopback_is_found_where_it_advertises(hosts, new_remote_volume,
                                                                new_brick):
    servers = [hosts.add_host() for _ in range(3)]
    *bricks, new = [new_brick(server) for server in servers]
    new.flags += ["--advertise", new.address]
    for brick in (*bricks, new):
        listen_everywhere(brick)
    other, adder = [new_remote_volume("", bricks, Programs(prefix=server.command())).mount()
                    for server in servers[1:]]
    adder.programs.run("mwfsctl", "add-brick", adder.path,
                       named_with_loopback([new], new)[0].address)
    wait_for_states(other, *["in-service"] * 3)
    assert other.status()["bricks"][2]["address"] == new.address


@pytest.fixture
def set_names(scratch, cover):
    """Names come from this test's /etc/hosts, and from nowhere else."""
    for name, text in (("hosts", ""), ("nsswitch.conf", "hosts: files\n")):
        (scratch / name).write_text(text)
        try:
            cover(scratch / name, f"/etc/{name}")
        except AssertionError:
            unavailable(f"needs /etc/{name}")

    def write(servers):
        (scratch / "hosts").write_text("".join(
            f"{server.address} brick{number}.test\n" for number, server in enumerate(servers, 1)))

    return write


def call_by_name(bricks):
    for number, brick in enumerate(bricks, 1):
        brick.address = f"brick{number}.test:{brick.listen.rpartition(':')[2]}"


def test_names_that_resolve_late(new_hosted_volume, set_names):
    volume, _, servers = new_hosted_volume()
    call_by_name(volume.bricks)
    mounting = volume.start_mounting()
    assert_stays(lambda: mounting.poll() is None, "the mount waits for the names")
    set_names(servers)
    volume.finish_mounting(mounting)
    make_tree(wait_for_all_links(volume).path)
    volume.verify()


def test_a_name_that_moves_to_another_host(new_hosted_volume, new_brick, hosts, set_names):
    volume, _, servers = new_hosted_volume("brick-timeout=1s")
    call_by_name(volume.bricks)
    set_names(servers)
    volume.mount()
    volume.bricks[1].stop()
    wait_for_states(volume, "in-service", "absent", "in-service")
    (volume.path / "file").write_bytes(noise(MIB))

    servers[1] = hosts.add_host()
    moved = new_brick(servers[1])
    moved.path, moved.address = volume.bricks[1].path, volume.bricks[1].address
    volume.bricks[1] = moved.start()
    assert states(volume)[1] == "absent"
    set_names(servers)
    assert verify_once_healed(wait_for_all_links(volume))["file"]["size"] == MIB
