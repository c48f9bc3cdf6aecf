"""What was learned as an ONNX policy, and a Q-network's weights back from one."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import torch
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from toponav.control.arcs import ARCS
from toponav.control.backends import INPUT, OUTPUT
from toponav.control.follower import Weights
from toponav.control.observation import DECISION_PERIOD_S, SIZE, VERSION
from toponav.control.policy_file import MAX_POLICY_BYTES
from toponav.files import check_file, refusal
from toponav.geometry import Array
from toponav.learning.network import QNetwork
from toponav.sim.variety import Limits

_OPSET, _IR_VERSION = 13, 7  # ONNX Runtime 1.12, the last for Humble's numpy, reads these


def export(network: QNetwork, limits: Limits, training: Mapping[str, Any]) -> bytes:
    """Return a policy whose values are the network's means, up to a term common to all actions.

    It holds the weights under their own names, so that training can go on from the file alone.
    """
    layout, node = network.layout, helper.make_node
    weights = {name: value.cpu().numpy() for name, value in _without_noise(network).items()}
    weights["sizes"] = np.array((layout.context, layout.size - layout.context), np.int64)
    weights["shape"] = np.array((layout.actions, layout.features), np.int64)

    def linear(name: str, source: str, bias: str = "") -> onnx.NodeProto:
        return node("Gemm", [source, f"{name}.weight", bias or f"{name}.bias"], [name], transB=1)

    nodes = [
        node("Split", [INPUT, "sizes"], ["situation", "flat rows"], axis=1),
        node("Reshape", ["flat rows", "shape"], ["rows"]),
        linear("context", "situation"),
        node("Relu", ["context"], ["context out"]),
        linear("shared", "context out"),
        linear("row", "rows", "shared"),
        node("Relu", ["row"], ["row out"]),
        linear("mix", "row out"),
        node("Relu", ["mix"], ["mix out"]),
        linear("head", "mix out"),
    ]
    if network.value is not None:
        nodes += [linear("value", "context out"), node("Add", ["head", "value"], ["both"])]
    nodes += [
        node("ReduceMean", nodes[-1].output, ["means"], axes=[1]),
        node("Transpose", ["means"], [OUTPUT]),
    ]
    return _model(nodes, weights, limits, training)


def from_text(
    text: str,
    constants: Mapping[str, Array],
    limits: Limits,
    training: Mapping[str, Any],
    **more: str,
) -> bytes:
    """Return a policy from nodes in ONNX's own syntax, which lead from observation to values."""
    nodes = onnx.parser.parse_graph(f"policy () => () {{ {text} }}").node
    single = {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in constants.items()}
    return _model(list(nodes), single, limits, training, **more)


def of_follower(weights: Weights, limits: Limits, training: Mapping[str, Any]) -> bytes:
    """Return a file that is checked, recorded and loaded as any policy is, but values no arc."""
    text, follower = "values = Identity (zeros)", json.dumps(weights._asdict())
    return from_text(text, {"zeros": np.zeros((1, ARCS))}, limits, training, follower=follower)


def _model(
    nodes: list[onnx.NodeProto],
    weights: Mapping[str, Array],
    limits: Limits,
    training: Mapping[str, Any],
    **more: str,
) -> bytes:
    graph = helper.make_graph(
        nodes,
        "toponav policy",
        [helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, [1, SIZE])],
        [helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, [1, ARCS])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
    metadata = {
        "observation_version": str(VERSION),
        "decision_period_s": str(DECISION_PERIOD_S),
        "limits": json.dumps(limits),
        "training": json.dumps(training),
    }
    helper.set_model_props(model, metadata | more)
    return bytes(model.SerializeToString())


def read_weights(path: Path, network: QNetwork) -> dict[str, torch.Tensor]:
    """Return the weights for `network` from a policy that `export` made."""
    check_file(path, "policy", MAX_POLICY_BYTES)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
        inside = (tensor for tensor in model.graph.initializer if tensor.raw_data)
        found = {tensor.name: tensor for tensor in inside if not tensor.external_data}
        arrays = {name: numpy_helper.to_array(tensor) for name, tensor in found.items()}
    except (OSError, DecodeError, TypeError, ValueError):
        raise refusal(path, "the policy is damaged or cannot be read") from None
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if metadata.get("observation_version") != str(VERSION):
        raise refusal(path, f"not a policy for observation version {VERSION}")
    wanted = _without_noise(network)
    for name, like in wanted.items():
        if name not in arrays or arrays[name].shape != like.shape:
            fix = "give the --parts that it was trained with, or --initial scratch"
            raise refusal(path, f"the policy has another network, at {name}; {fix}")
        if not np.isfinite(arrays[name]).all():
            raise refusal(path, f"the policy's {name} is not a number")
    return {name: torch.tensor(arrays[name]) for name in wanted}


def _without_noise(network: QNetwork) -> dict[str, torch.Tensor]:
    return {name: value for name, value in network.state_dict().items() if "sigma" not in name}
