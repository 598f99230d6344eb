"""Records in tests/fixtures how a mount makes and opens a volume of one brick. Run it as root.

The layouts are those of docs/protocol.md. A field is its name and its size, or TEXT. With a ~
before its name, it may differ in another run or release.
"""

import contextlib
import socket
import sys

from harness import releases
from harness.releases import Field, Peer, Speech
from harness.remote import RemoteBrick, reserve_port
from harness.volume import Programs

TEXT = None
OTHER_BOOK_ENTRIES = 16
NOTE = """\
# A mount makes a volume on an empty brick, joins it and opens a stream, without TLS. Pings are left
# out. Values are bytes in hex; a string stands for its u32 length and its bytes. A field with a ~
# may differ in another run or release.
"""


def varying(fields):
    return [(f"~{name.lstrip('~')}", size) for name, size in fields]


def numbers(*names):
    return [(name, 8) for name in names]


def flags(*names):
    return [(name, 1) for name in names]


def header(bulk_size="size of the bulk"):
    return [("~checksum", 8), ("size of the fields", 4), (bulk_size, 4), *flags("kind", "bulk")]


def message(fields=(), payload=(), sender="sender", bulk_size="size of the bulk"):
    common = [("type", 1), *numbers("stream", "ballot", sender), ("relay", 1)]
    return [*header(bulk_size), *common, *fields,
            *([("~payload's checksum", 8), *payload] if payload else [])]


def members(ids=""):
    return [("members after", 16), ("members' numbers", 4), (f"{ids}member 1", TEXT)]


def identity(ids=""):
    return [(f"{ids}volume", TEXT), ("former volume", TEXT), (f"{ids}brick", TEXT), ("number", 1),
            *members(ids)]


def book(source="source"):
    return [("book's entry 1", TEXT), (source, TEXT), ("advertised", TEXT), ("added", 1),
            ("other entries", 4 * OTHER_BOOK_ENTRIES)]


def presence(place="~", problem="problem"):
    return [("finding", 1), *numbers(f"{place}filesystem", f"{place}inode"), ("advertised", TEXT),
            (problem, TEXT)]


RANGE = flags("lowest version", "~highest version")
PREAMBLE = [("magic", 8), *RANGE, *flags("TLS", "dialed")]
VERSIONS = [*header(), *RANGE]
EMPTY_BOOK = [("book", 4 * (1 + OTHER_BOOK_ENTRIES))]
SPACE = varying(numbers("total bytes", "free bytes", "total inodes", "free inodes", "filesystem"))
HEALTH = [*flags("doubted", "healing", "forsaken"),
          *numbers("wanted bytes", "healed bytes", "~stuck for")]
STANDING = [("brick", TEXT),
            *numbers("~verifier", "its stream", "committed", "held", "applied", "released"),
            ("kept", 16), *flags("ended", "finished", "fenced", "sole", "has index"), *HEALTH,
            *SPACE, *numbers("~max file bytes", "round", "tenants' stream", "owner"),
            ("tenants", 1), ("alive", 4), ("expired", 4), ("~synced", 1), ("end asked for", 16)]
TENANTS = [*numbers("tenants' stream", "~owner"), ("tenants", 1), *numbers("~token", "since"),
           ("lease", 4)]
PROGRESS = [*numbers("~verifier", "held", "durable", "applied"), *SPACE, ("unreachable", 4),
            *numbers("round", "sole turn"), *HEALTH]

SCRIPT = [
    ("mount", "preamble", PREAMBLE),
    ("brick", "preamble", PREAMBLE),
    ("mount", "VERSIONS", VERSIONS),
    ("brick", "VERSIONS", VERSIONS),
    ("mount", "INTRODUCE", message(payload=flags("is a brick"))),
    ("brick", "PRESENT, empty", message(payload=presence())),
    ("mount", "FORMAT, pledge",
     message(payload=[*presence(""), *identity("~"), *EMPTY_BOOK, ("being made", 1)])),
    ("brick", "PRESENT, pledged", message(payload=presence())),
    ("mount", "FORMAT, redeem", message(payload=presence("", "~volume"))),
    ("brick", "PRESENT, a brick",
     message(payload=[*presence(), *identity(), *EMPTY_BOOK, ("being made", 1)])),
    ("mount", "JOIN",
     message(payload=[("volume", TEXT), ("~token", 8), ("~description", TEXT), *book("~source")],
             bulk_size="~size of the bulk")),
    ("brick", "JOINED", message()),
    ("brick", "PRESENT, joined",
     message(payload=[*presence(), *identity(), *book(), ("being made", 1)])),
    ("mount", "HELLO", message(numbers("stream asked about"), members(), "~sender")),
    ("brick", "WELCOME", message(STANDING, members())),
    ("mount", "OPEN", message(TENANTS, sender="~sender")),
    ("brick", "OPENED", message(PROGRESS)),
]


def dissect(data, layout):
    fields = []
    for name, size in layout:
        assert len(data) >= (size or 4), f"it ends before {name}"
        value, data = releases.take_text(data) if size is TEXT else (data[:size], data[size:])
        fields.append(Field(name.lstrip("~"), value, name.startswith("~")))
    assert not data, f"it goes on with {data.hex(' ')}"
    return fields


def relay(peers):
    for speaker, name, layout in SCRIPT:
        print(f"{speaker}: {name}", file=sys.stderr)
        data = peers[speaker].hear()
        yield Speech(speaker, name, dissect(data, layout))
        peers["brick" if speaker == "mount" else "mount"].send(data)


def record(top):
    for name in ("brick", "volume"):
        (top / name).mkdir()
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(reserve_port()).getsockname()[1]
        brick = RemoteBrick(top / "brick", f"127.0.0.1:{port}", ["--insecure"], top / "log").start()
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(60)
        Programs().start("mwfs", "-f", "-o", releases.HANDSHAKE_OPTIONS,
                         "%s:%d" % listener.getsockname(), top / "volume")
        mount = stack.enter_context(listener.accept()[0])
        return list(relay({"mount": Peer(mount, repeats=True),
                           "brick": Peer(stack.enter_context(brick.connect()), repeats=False)}))


def main():
    with releases.nameless_machine() as top:
        speeches = record(top)
    highest, = next(field.value for field in speeches[0].fields if field.name == "highest version")
    path = releases.FIXTURES / f"handshake-{highest}.txt"
    if path.exists():
        sys.exit(f"{path} is there already, and a fixture is never remade")
    path.write_text("\n".join([NOTE, *map(releases.format_speech, speeches)]))
    print(path)


if __name__ == "__main__":
    main()
