"""A heal moves what still differs, once, whatever happened meanwhile."""

import os
import random
import shutil
import threading
import time

import pytest

from harness.remote import verify_once_healed, wait_for_all_links
from harness.remote_fixtures import LINK_MBIT
from harness.support import GIB, KIB, MIB, PAGE, noise, opened, wait_until

DATA = noise(8 * MIB)
CREATE = os.O_WRONLY | os.O_CREAT


def write_large(path, size):
    with opened(path, CREATE) as fd:
        for _ in range(size // len(DATA)):
            os.write(fd, DATA)


# Each of these changes a volume that has a file "large", and returns the bytes that then differ.

def write_and_remove(top, size):
    for _ in range(3):
        write_large(top / "gone", size)
        (top / "gone").unlink()
    (top / "new").write_bytes(DATA)
    return len(DATA)


def rewrite_scattered_pages(top, size):
    chance = random.Random(0)
    pages = chance.sample(range(size // PAGE), size // PAGE // 20)
    with opened(top / "large", os.O_WRONLY) as fd:
        for page in pages * 8:
            os.pwrite(fd, chance.randbytes(PAGE), page * PAGE)
    return len(pages) * PAGE


def rewrite_the_same_bytes_and_rename(top, size):
    write_large(top / "large", size)
    (top / "large").rename(top / "renamed")
    return 0


def make_small_files_and_holes(top, size):
    count = size // (64 * KIB)
    for name in ("gone", "kept"):
        (top / name).mkdir()
        for number in range(count):
            (top / name / str(number)).write_bytes(DATA[number:][:3000])
    shutil.rmtree(top / "gone")
    with opened(top / "sparse", CREATE) as fd:
        os.pwrite(fd, DATA, 100 * GIB)
    return count * 3000 + len(DATA)


def measure_heal(new_hosted_volume, changes, size):
    volume, _, servers = new_hosted_volume("brick-timeout=1s")
    away = volume.bricks[2]
    write_large(wait_for_all_links(volume.mount()).path / "large", size)
    volume.sync()
    away.stop()
    differing = sum(change(volume.path, size) for change in changes)
    volume.sync()
    before = servers[2].received_bytes()
    away.start()
    volume.control("status", "--wait")
    moved = servers[2].received_bytes() - before
    volume.verify()
    assert all((brick.path / name).stat().st_blocks * 512 < size
               for brick in volume.bricks for name in os.listdir(brick.path) if name == "sparse")
    return moved, differing


def test_a_heal_moves_little_more_than_what_differs(new_hosted_volume):
    changes = write_and_remove, rewrite_scattered_pages, make_small_files_and_holes
    moved, differing = measure_heal(new_hosted_volume, changes, 24 * MIB)
    assert differing <= moved <= 1.2 * differing + 4 * MIB


@pytest.mark.soak
@pytest.mark.parametrize("change", [write_and_remove, rewrite_scattered_pages,
                                    rewrite_the_same_bytes_and_rename, make_small_files_and_holes])
def test_the_cost_of_a_large_heal(new_hosted_volume, change, figure):
    moved, differing = measure_heal(new_hosted_volume, [change], 512 * MIB)
    figure(f"{moved / MIB:.1f} MiB moved for {differing / MIB:.1f} MiB that differed")
    assert differing <= moved <= 1.2 * differing + 16 * MIB


@pytest.mark.soak
def test_a_new_brick_fills_at_the_speed_of_its_link(new_hosted_volume, new_brick, hosts, figure):
    volume, _, _ = new_hosted_volume("brick-timeout=3s")
    write_large(wait_for_all_links(volume.mount()).path / "large", GIB)
    volume.sync()
    new = new_brick(hosts.add_host()).start()
    began = time.monotonic()
    volume.programs.run("mwfsctl", "replace-brick", volume.path, 2, new.address)
    share = GIB * 8 / (time.monotonic() - began) / (LINK_MBIT * 1e6)
    figure(f"{share:.0%} of {LINK_MBIT} Mbit/s")
    volume.bricks[1] = new
    verify_once_healed(volume)
    assert share >= 0.8


@pytest.mark.parametrize("size, seconds_away", [
    (32 * MIB, 0), pytest.param(512 * MIB, 30, marks=pytest.mark.soak)])
def test_an_interrupted_heal_resumes_and_ends_under_load(new_remote_volume, size, seconds_away):
    volume = new_remote_volume(f"brick-timeout=1s,heal-rate={size // 4}").mount()
    away = volume.bricks[0]
    away.stop()
    write_large(volume.path / "large", size)
    volume.sync()
    over = threading.Event()

    def write_at_random():
        chance = random.Random(0)
        with opened(volume.path / "large", os.O_WRONLY) as fd:
            while not over.wait(0.002):
                os.pwrite(fd, chance.randbytes(5000), chance.randrange(size - 5000))

    def left_bytes():
        return volume.status()["bricks"][0]["wanted_bytes"]

    writer = threading.Thread(target=write_at_random)
    writer.start()
    try:
        over.wait(seconds_away)
        away.start()
        wait_until(lambda: 0 < left_bytes() < size / 2, "half of the heal")
        away.kill()
        away.start()
        volume.control("status", "--wait")
        assert volume.status()["bricks"][0]["healed_bytes"] < 0.8 * size and writer.is_alive()
    finally:
        over.set()
        writer.join()
    verify_once_healed(volume)
