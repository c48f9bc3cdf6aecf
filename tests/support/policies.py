"""Real ONNX policies, small enough to write by hand."""

import json

import numpy as np
import pytest

from toponav.control.arcs import ARCS
from toponav.control.observation import SIZE, VERSION

EAGER = -np.arange(ARCS)  # the fastest arc that is allowed, as near the path as it can be


def only(arc):
    return np.eye(ARCS)[arc]


def write_policy(path, values, inputs=SIZE, **changed):
    """Write a policy that gives the same `values` whatever it sees. None drops a metadata key."""
    onnx = pytest.importorskip("onnx")
    helper, real = onnx.helper, onnx.TensorProto.FLOAT
    weights = {"weight": np.zeros((inputs, len(values))), "bias": np.asarray(values)}
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["observation", *weights], ["values"])],
        "policy",
        [helper.make_tensor_value_info("observation", real, [1, inputs])],
        [helper.make_tensor_value_info("values", real, [1, len(values)])],
        [onnx.numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    metadata = {
        "observation_version": str(VERSION),
        "decision_period_s": "0.1",
        "limits": json.dumps({"speed_mps": [0.1, 2.5]}),
        **changed,
    }
    helper.set_model_props(model, {k: text for k, text in metadata.items() if text is not None})
    path.write_bytes(model.SerializeToString())
    return str(path)
