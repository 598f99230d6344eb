"""Peers on loopback that are not mwfs, or not quite. docs/protocol.md has the layouts."""

import contextlib
import socket
import struct
import threading


def preamble(version=1, tls=False, dialed=True):
    return b"\x89mwfs\r\n\n" + bytes([version, version, tls, dialed])


def frame_header(field_bytes):
    """Its checksum is wrong."""
    return struct.pack("<QIIBB", 0, field_bytes, 0, 1, 0)


def read_to_end(connection):
    """Returns once the peer has closed it, in either manner."""
    with contextlib.suppress(ConnectionError):
        while connection.recv(65536):
            pass


class MockServer:
    """Greets each client with `greeting`, and then only listens. It may stand in SOURCE."""

    def __init__(self, greeting):
        self._greeting = greeting
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(30)
        self._listener.close()

    def _serve(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            with connection, contextlib.suppress(ConnectionError):
                connection.sendall(self._greeting)
                read_to_end(connection)
