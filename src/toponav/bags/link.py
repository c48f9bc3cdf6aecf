"""The way from a node's process to the recorder's: a local socket that no node ever waits for.

A topic would lose what is said before discovery, and would put every scan on the network again.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import queue
import secrets
import threading
import time
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener

from toponav.bags.journal import Entry
from toponav.packing import Packed

KEY_VARIABLE = "TOPONAV_RECORDER_KEY"  # in the environment, which other users cannot read
MAX_BACKLOG_BYTES = 64_000_000  # in each process. Beyond it entries are dropped, leaving a gap.
_CLOSING_S = 5.0
_log = logging.getLogger(__name__)


def new_key() -> dict[str, str]:
    return {KEY_VARIABLE: secrets.token_hex(16)}


def _address_and_key() -> tuple[str, bytes]:
    key = os.environ[KEY_VARIABLE].encode()
    # An abstract name leaves no file behind.
    return f"\0toponav-recorder-{hashlib.sha256(key).hexdigest()[:16]}", key


class Sender:
    def __init__(self) -> None:
        self._entries: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._queued_bytes = self._sent_bytes = 0  # each has one thread that writes it
        self._dropping = self._broken = False
        self._thread = threading.Thread(target=self._send, args=_address_and_key(), daemon=True)
        self._thread.start()

    def write(self, entry: Entry) -> None:
        """Never blocks."""
        if self._broken:
            return
        if self._queued_bytes - self._sent_bytes < MAX_BACKLOG_BYTES:
            self._queued_bytes += entry.size_bytes
            self._entries.put(entry)
        elif not self._dropping:
            self._dropping = True
            _log.error("the recorder cannot keep up, so the recording will have gaps")

    def close(self) -> None:
        self._entries.put(None)
        self._thread.join(_CLOSING_S)

    def _send(self, address: str, key: bytes) -> None:
        try:
            with _connect(address, key) as connection:
                while entry := self._entries.get():
                    self._sent_bytes += entry.size_bytes  # first, or a huge one would cause a gap
                    connection.send_bytes(_encode(entry))
        except (OSError, EOFError, AuthenticationError):  # the recorder has gone
            self._broken = True


def _connect(address: str, key: bytes) -> Connection:
    while True:
        try:
            return Client(address, "AF_UNIX", key)
        except ConnectionRefusedError:  # it has yet to start
            time.sleep(0.05)


class Receiver:
    def __init__(self) -> None:
        address, key = _address_and_key()
        self._listener = Listener(address, "AF_UNIX", backlog=8, authkey=key)
        self._entries: queue.Queue[Entry] = queue.Queue(64)
        self._readers: list[threading.Thread] = []
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def idle(self) -> bool:
        """Whether every sender has hung up, and all that they sent has been taken."""
        return not any(reader.is_alive() for reader in self._readers) and self._entries.empty()

    def next(self, timeout_s: float) -> Entry | None:
        try:
            return self._entries.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def _accept(self) -> None:
        while True:
            with contextlib.suppress(ConnectionError, EOFError, AuthenticationError):
                # A thread each, so that a process frozen in mid-message holds up no other.
                reader = threading.Thread(target=self._read, args=(self._listener.accept(),))
                reader.daemon = True
                reader.start()
                self._readers.append(reader)

    def _read(self, connection: Connection) -> None:
        with connection, contextlib.suppress(OSError, EOFError):
            while True:
                self._entries.put(_decode(connection.recv_bytes()))


def _encode(entry: Entry) -> bytes:
    """Return a line of JSON, and then each message's data."""
    messages = entry.taken + entry.said
    shapes = [(kind, fields, len(data)) for kind, fields, data in messages]
    line = json.dumps((entry[:4], len(entry.taken), shapes))
    return b"".join([line.encode(), b"\n", *(packed.data for packed in messages)])


def _decode(frame: bytes) -> Entry:
    at = frame.index(b"\n") + 1
    (stage, number, action, now_s), taken, shapes = json.loads(frame[:at])
    messages = []
    for kind, fields, size in shapes:
        messages.append(Packed(kind, tuple(map(tuple, fields)), frame[at : at + size]))
        at += size
    return Entry(stage, number, action, now_s, messages[:taken], messages[taken:])
