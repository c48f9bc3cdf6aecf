"""Running a network in ONNX Runtime, on whichever backend is right and fastest here."""

from __future__ import annotations

import importlib
import logging
import os
import statistics
import sys
import time
from typing import Any

import numpy as np

from toponav.errors import InputError
from toponav.geometry import Array

INPUT, OUTPUT = "observation", "values"
CPU = "CPUExecutionProvider"
_ACCELERATORS = ("TensorrtExecutionProvider", "CUDAExecutionProvider")
_TOLERANCE = 0.01  # of the values' spread; NVIDIA's TF32 keeps only ten bits
_TIMINGS = 21

_log = logging.getLogger(__name__)


def runtime() -> Any:
    """Import ONNX Runtime, which a robot that uses no policy need not hold, or even have."""
    # Its official builds otherwise report their use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module("onnxruntime")
    except ImportError as error:
        raise InputError(
            f"a learned controller needs ONNX Runtime ({error}). See docs/install.md, or run: "
            f"{sys.executable} -m pip install onnxruntime numpy=={np.__version__}"
        ) from None


class Network:
    """A model on one backend. ONNX Runtime's errors have no base class but `Exception`."""

    def __init__(self, model: bytes, backend: str = CPU) -> None:
        options = runtime().SessionOptions()
        options.intra_op_num_threads = 1  # a pool would spin between decisions
        options.log_severity_level = 4  # what goes wrong is raised as well
        self.backend = backend
        self.session = runtime().InferenceSession(model, options, [backend], enable_fallback=False)
        self.session.disable_fallback()  # older releases ignore the argument
        if self.session.get_providers()[0] != backend:
            raise RuntimeError("its libraries did not load")

    def values(self, observation: Array) -> Array:
        values: Array = self.session.run((OUTPUT,), {INPUT: observation[None]})[0][0]
        return values


def fastest(model: bytes, on_cpu: Network, observation: Array) -> Network:
    """Return the quickest network that agrees with the CPU's on an observation."""
    expected = on_cpu.values(observation)
    tolerance = _TOLERANCE * float(np.ptp(expected)) + 1e-6
    timed = [(_time_s(on_cpu, observation), on_cpu)]
    for backend in _ACCELERATORS:
        if backend not in runtime().get_available_providers():
            continue
        try:
            network = Network(model, backend)
            if not np.abs(network.values(observation) - expected).max() <= tolerance:
                raise RuntimeError("its answer is not the CPU's")
            timed.append((_time_s(network, observation), network))
        except Exception as error:
            _log.warning("the policy will not run on %s: %s", backend, one_line(error))
    return min(timed, key=lambda entry: entry[0])[1]


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _time_s(network: Network, observation: Array) -> float:
    times_s = []
    for _ in range(_TIMINGS):
        started_s = time.perf_counter()
        network.values(observation)
        times_s.append(time.perf_counter() - started_s)
    return statistics.median(times_s)
