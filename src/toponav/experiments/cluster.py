"""Jobs on a Ray cluster that is already running. Nothing else imports Ray."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from toponav.errors import InputError
from toponav.paths import shipped

_ANSWER_S = 5.0
_INSTALL = "install the same toponav, with the same extras, on every node"
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def on_cluster(
    job: Callable[[Any], Any], address: str, tries: int
) -> Iterator[Callable[[Any], Future[Any]]]:
    """Give a function that starts `job` on a key. Ray starts it again if its worker dies."""
    try:
        _connect(address, tries)
        if not ray.cluster_resources().get("CPU"):
            _log.warning("the cluster at %s has no CPU; waiting for a node to join", address)
        remote = ray.remote(num_cpus=1, max_retries=tries - 1)(_work)
        # As bytes, since Ray's own arrays are read-only, and numba would compile again for those.
        packed = ray.put(ray.cloudpickle.dumps(job))
        yield lambda key: remote.remote(_fingerprint(), packed, key).future()
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            raise error.cause from None
        raise
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise _failure(f"the cluster at {address} failed", error) from None
    finally:
        ray.shutdown()


def _connect(address: str, tries: int) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            place = urlsplit(f"//{address.removeprefix('ray://')}")
            socket.create_connection((place.hostname, place.port or 0), _ANSWER_S).close()
        for left in reversed(range(tries)):
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
                return
            except ConnectionAbortedError:  # the head's process for a client may die as it starts
                ray.shutdown()
                if not left:
                    raise
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise _failure(f"cannot join a Ray cluster at {address}", error) from None
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)


def _failure(what: str, error: Exception) -> InputError:
    if "No module named 'toponav" in str(error):
        return InputError(f"a node of the cluster lacks toponav; {_INSTALL}")
    lines = str(error).strip().splitlines()
    cause = lines[-1] if "Traceback" in str(error) else " ".join(lines)
    return InputError(f"{what}: {cause[:400]}")


def _work(fingerprint: str, packed: bytes, key: Any) -> Any:
    node = f"the cluster's node {socket.gethostname()}"
    if fingerprint != _fingerprint():
        raise InputError(f"{node} has another version of toponav; {_INSTALL}")
    try:
        return ray.cloudpickle.loads(packed)(key)
    except ModuleNotFoundError as error:
        raise InputError(f"{node} lacks {error.name}; {_INSTALL}") from None


@functools.cache
def _fingerprint() -> str:
    """Digest the code and the shipped files, which decide what a seed gives."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    for folder, pattern in (("config", "*.yaml"), ("worlds", "*.yaml"), ("policies", "*.onnx")):
        paths += sorted(shipped(folder).glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
