"""Large volumes: the time for each item stays level, and memory stays bounded."""

import contextlib
import os
import resource
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.remote import stopped, verify_once_healed, wait_for_all_links
from harness.support import GIB, KIB, MIB, PAGE, noise, opened, read_uncached
from harness.volume import Programs

CREATE = os.O_WRONLY | os.O_CREAT
TIB = 1024 * GIB
MOST_GROWTH = 1.3
MOUNT_BYTES, BRICK_BYTES, BYTES_AN_INODE = 256 * MIB, 192 * MIB, 300
FEW_DESCRIPTORS = ("prlimit", "--nofile=1024")


def at_scale(test):
    return pytest.mark.soak(pytest.mark.scale(test))


def seconds_for(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def make_files(volume, count, per_directory):
    for first in range(0, count, per_directory):
        directory = volume.path / "tree" / str(first)
        directory.mkdir(parents=True)
        for number in range(first, min(first + per_directory, count)):
            with opened(f"{directory}/{number}", CREATE) as fd:
                os.write(fd, b"%d" % number)
    volume.sync()


def read_files(volume, count):
    seen = 0
    for directory in os.scandir(volume.path / "tree"):
        for entry in os.scandir(directory):
            with opened(entry.path, os.O_RDONLY) as fd:
                assert os.read(fd, PAGE) == entry.name.encode()
            seen += 1
    assert seen == count


def remove_files(volume):
    shutil.rmtree(volume.path / "tree")
    volume.sync()


def restart_brick(volume):
    volume.bricks[0].stop()
    volume.bricks[0].start()
    volume.control("status", "--wait")


def time_upkeep(volume):
    def mount():
        volume.unmount()
        return seconds_for(volume.mount)

    steps = {"restart": lambda: seconds_for(restart_brick, volume), "mount": mount,
             "status": lambda: seconds_for(volume.status)}
    return {name: statistics.median(step() for _ in range(5)) for name, step in steps.items()}


def forget_caches():
    """Otherwise a small volume is read from memory and a large one from the disk."""
    os.sync()
    with open("/proc/sys/vm/drop_caches", "w") as control:
        control.write("3")


def peaks(volume):
    return (volume.daemon.peak_memory_bytes(),
            max(brick.daemon.peak_memory_bytes() for brick in volume.bricks))


def live_through(volume, count, per_directory, figure):
    """Returns the seconds for each file of each step, and those of upkeep at the full size."""
    times = {"make": seconds_for(make_files, volume, count, per_directory)}
    memory = [peaks(volume)]
    upkeep = time_upkeep(volume)
    forget_caches()
    times["read"] = seconds_for(read_files, volume, count)
    forget_caches()
    times["remove"] = seconds_for(remove_files, volume)
    mount_peak, brick_peak = map(max, zip(*memory, peaks(volume)))
    figure(f"{count:,} files: "
           + "".join(f"{step} {seconds / count * 1e6:.0f} us, " for step, seconds in times.items())
           + "".join(f"{step} {seconds * 1e3:.0f} ms, " for step, seconds in upkeep.items())
           + f"mount {mount_peak / MIB:.0f} MiB, brick {brick_peak / MIB:.0f} MiB")
    assert mount_peak < MOUNT_BYTES + BYTES_AN_INODE * max(count - 200_000, 0)
    assert brick_peak < BRICK_BYTES
    return {step: seconds / count for step, seconds in times.items()}, upkeep


@at_scale
@pytest.mark.parametrize("count, per_directory", [(1_000_000, 100), (500_000, 500_000)])
def test_ten_times_the_files_cost_the_same_each(new_remote_volume, count, per_directory, figure):
    volume = wait_for_all_links(new_remote_volume().mount())
    # A machine's speed drifts, so the small size is timed on both sides of the large one.
    (before, small_upkeep), (large, large_upkeep), (after, _) = (
        live_through(volume, size, per_directory, figure)
        for size in (count // 10, count, count // 10))
    small = {step: (before[step] + after[step]) / 2 for step in large}
    assert [step for step in small if large[step] > MOST_GROWTH * small[step]] == []
    # A brick is dialled again after a pause, so these have a jitter of their own.
    assert [step for step in small_upkeep
            if large_upkeep[step] > MOST_GROWTH * small_upkeep[step] + 0.1] == []


@at_scale
def test_memory_and_descriptors_level_off(new_remote_volume, new_brick, figure):
    programs = Programs(prefix=FEW_DESCRIPTORS)
    bricks = [new_brick() for _ in range(3)]
    for brick in bricks:
        brick.programs = programs
        brick.start()
    volume = new_remote_volume("", bricks, programs).mount()
    daemons = [volume.daemon, *(brick.daemon for brick in bricks)]
    rounds = []
    for _ in range(5):
        make_files(volume, 200_000, 100)
        read_files(volume, 200_000)
        remove_files(volume)
        rounds.append([(daemon.peak_memory_bytes(), daemon.descriptors()) for daemon in daemons])
        figure(", ".join(f"{peak / MIB:.0f} MiB and {fds} fds" for peak, fds in rounds[-1]))
    for (second_peak, second_fds), (last_peak, last_fds) in zip(rounds[1], rounds[-1]):
        assert last_peak <= 1.1 * second_peak + 4 * MIB and last_fds <= second_fds + 8
    mount_peak, brick_peak = peaks(volume)
    assert mount_peak < MOUNT_BYTES and brick_peak < BRICK_BYTES


def stamped(chunk, number):
    return b"%16d" % number + chunk[16:]


def write_stamped(volume, size):
    chunk = noise(MIB)
    with opened(volume.path / "large", CREATE) as fd:
        for number in range(size // MIB):
            os.write(fd, stamped(chunk, number))
    volume.sync()


def read_stamped(volume, size):
    chunk = noise(MIB)
    with open(volume.path / "large", "rb") as file:
        for number in range(size // MIB):
            assert file.read(MIB) == stamped(chunk, number)
        assert file.read() == b""


@at_scale
def test_a_file_of_20_gib(new_remote_volume, figure):
    volume = wait_for_all_links(new_remote_volume(bricks=2).mount())
    costs = []
    for size in (2 * GIB, 20 * GIB):
        writing = seconds_for(write_stamped, volume, size)
        mount_peak, brick_peak = peaks(volume)
        volume.remount()
        forget_caches()
        reading = seconds_for(read_stamped, volume, size)
        figure(f"{size // GIB} GiB: write {size / writing / 1e6:.0f} MB/s, "
               f"read {size / reading / 1e6:.0f} MB/s, "
               f"mount {mount_peak / MIB:.0f} MiB, brick {brick_peak / MIB:.0f} MiB")
        assert mount_peak < MOUNT_BYTES and brick_peak < BRICK_BYTES
        costs.append((writing / size, reading / size))
        (volume.path / "large").unlink()
        volume.sync()
    assert all(large <= MOST_GROWTH * small for small, large in zip(*costs))


def write_islands(path, offsets):
    with opened(path, CREATE) as fd:
        for offset in offsets:
            os.pwrite(fd, b"%d" % offset, offset)


def check_islands(path, offsets):
    with opened(path, os.O_RDONLY) as fd:
        at = 0
        for offset in offsets:
            assert os.lseek(fd, at, os.SEEK_DATA) == offset
            assert os.pread(fd, PAGE, offset).rstrip(b"\0") == b"%d" % offset
            at = os.lseek(fd, offset, os.SEEK_HOLE)


@at_scale
def test_a_sparse_file_of_1_tib(new_remote_volume, figure):
    volume = wait_for_all_links(new_remote_volume().mount())
    costs = []
    for size in (TIB // 10, TIB):
        path, offsets = volume.path / str(size), range(0, size + 1, 32 * MIB)
        writing = seconds_for(write_islands, path, offsets) + seconds_for(volume.sync)
        volume.remount()
        reading = seconds_for(check_islands, path, offsets)
        costs.append((writing / len(offsets), reading / len(offsets)))
        figure(f"{len(offsets):,} pages in {size // GIB} GiB: "
               f"write {costs[-1][0] * 1e6:.0f} us, read {costs[-1][1] * 1e6:.0f} us")
        for copy in (path, *(brick.path / path.name for brick in volume.bricks)):
            assert copy.stat().st_blocks * 512 <= 2 * len(offsets) * PAGE
    assert all(large <= MOST_GROWTH * small for small, large in zip(*costs))


@contextlib.contextmanager
def many_descriptors(count):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, [max(limit, count) for limit in before])
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def use_open_files(volume, count):
    """Half of them are removed while they are open."""
    directory = volume.path / str(count)
    directory.mkdir()
    with many_descriptors(count + 100), contextlib.ExitStack() as stack:
        fds = [stack.enter_context(opened(directory / str(number), os.O_RDWR | os.O_CREAT))
               for number in range(count)]
        for number in range(0, count, 2):
            (directory / str(number)).unlink()
        for number, fd in enumerate(fds):
            os.write(fd, b"%d" % number)
        volume.sync()
        for number, fd in enumerate(fds):
            assert os.pread(fd, PAGE, 0) == b"%d" % number
    volume.sync()


@at_scale
def test_10000_open_files(new_volume, figure):
    volume = new_volume(programs=Programs(prefix=FEW_DESCRIPTORS)).mount()
    small, large = (seconds_for(use_open_files, volume, count) / count for count in (1000, 10_000))
    figure(f"{small * 1e6:.0f} us for each of 1,000, and {large * 1e6:.0f} us of 10,000")
    volume.verify()
    assert large <= MOST_GROWTH * small


def write_with_threads(volume, threads, size):
    def write(number):
        data, path = noise(size, number), volume.path / f"{threads}-{number}"
        with opened(path, CREATE) as fd:
            for at in range(0, size, 64 * KIB):
                os.write(fd, data[at:at + 64 * KIB])
            os.fsync(fd)
        assert read_uncached(path) == data

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(write, range(threads)))


@at_scale
def test_64_writing_threads(new_remote_volume, figure):
    volume = wait_for_all_links(new_remote_volume().mount())
    small, large = (seconds_for(write_with_threads, volume, count, 16 * MIB) / count
                    for count in (6, 64))
    figure(f"{small * 1e3:.0f} ms for each of 6, and {large * 1e3:.0f} ms of 64")
    assert large <= MOST_GROWTH * small


def test_sixteen_bricks_mount_with_nine_and_heal_the_rest(new_remote_volume):
    volume = wait_for_all_links(new_remote_volume(bricks=16).mount())
    make_files(volume, 50, 10)
    volume.unmount()
    for brick in volume.bricks[9:]:
        brick.stop()
    write_stamped(volume.mount(), 2 * MIB)
    for brick in volume.bricks[9:]:
        brick.start()
    verify_once_healed(volume)
    read_files(volume, 50)
    read_stamped(volume, 2 * MIB)


@at_scale
def test_twenty_buffers_pass_a_frozen_brick_in_bounded_memory(new_remote_volume, figure):
    volume = wait_for_all_links(new_remote_volume("brick-timeout=3s").mount())
    with stopped(volume.bricks[:1]):
        write_stamped(volume, 20 * 64 * MIB)
    volume.control("status", "--wait")
    mount_peak, brick_peak = peaks(volume)
    lines = max(len(brick.log_lines()) for brick in volume.bricks)
    figure(f"mount {mount_peak / MIB:.0f} MiB, brick {brick_peak / MIB:.0f} MiB, {lines} log lines")
    read_stamped(volume, 20 * 64 * MIB)
    assert mount_peak < MOUNT_BYTES and brick_peak < BRICK_BYTES and lines < 50
