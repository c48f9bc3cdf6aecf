"""Loading a policy from an ONNX file, and refusing one that is not for this robot or release."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from pydantic import ConfigDict, Json

from toponav.control import backends, movers
from toponav.control.arcs import ARCS
from toponav.control.follower import HAND_SET, LATITUDE, Weights
from toponav.control.local_path import local_path
from toponav.control.observation import DECISION_PERIOD_S, SIZE, VERSION, observe
from toponav.files import Model, check_file, refusal, validate
from toponav.geometry import Array, Pose
from toponav.messages import Sweep
from toponav.paths import shipped
from toponav.robot import Body
from toponav.sensing.obstacles import Obstacles

MAX_POLICY_BYTES = 50_000_000
_RETRAIN = "`toponav train --robot` makes one that fits"


class _Version(Model):
    model_config = ConfigDict(extra="ignore")

    observation_version: int


class _Metadata(_Version):
    decision_period_s: float
    limits: Json[dict[str, tuple[float, float]]]  # of the bodies that it was trained on
    follower: Json[Weights] | None = None  # with these, the follower steers and the graph is idle


def policy_path(controller: str) -> Path:
    return shipped("policies") / "default.onnx" if controller == "learned" else Path(controller)


def check_policy(controller: str, body: Body) -> None:
    """Refuse a `controller` setting that could not drive this body."""
    if controller != "follower":
        _open(controller, body)


def load_policy(controller: str, body: Body) -> backends.Network:
    """Return the network for `learned` or a path, with all that it needs compiled."""
    return backends.fastest(*_open(controller, body), sample_observation(body))


def follower_weights(network: backends.Network) -> Weights | None:
    """Return the weights in a file from policy search."""
    metadata = network.session.get_modelmeta().custom_metadata_map
    return validate(_Metadata, metadata, "the policy").follower


def sample_observation(body: Body) -> Array:
    """Return what a policy sees on the way out of a round room."""
    ranges_m, hits = np.full(360, 1.0 + body.swept_m, np.float32), np.ones(360, np.uint8)
    sweep = Sweep(0.0, Pose(), Pose(), math.tau / 360, ranges_m, hits)
    obstacles, tracks = Obstacles(5.0), movers.no_tracks()
    obstacles.add(sweep)
    points, rest = obstacles.points_odom, (0.0, 0.0)
    path = local_path(body, np.linspace((0.0, 0.0), (2.0, 0.5), 21), points, False)
    state = (0.0, 0.0, 0.0, *rest)
    return observe(body, path, points, tracks, state, rest, False, body.speed_mps, 0.0, 0.0)[0]


def _open(controller: str, body: Body) -> tuple[bytes, backends.Network]:
    path = policy_path(controller)
    check_file(path, "policy", MAX_POLICY_BYTES)
    backends.runtime()
    try:
        model = path.read_bytes()
        network = backends.Network(model)
        metadata = network.session.get_modelmeta().custom_metadata_map
    except Exception as error:
        cause = backends.one_line(error)
        raise refusal(path, f"the policy is damaged or cannot be read: {cause}") from None
    _check_metadata(path, metadata, body)
    try:
        values = network.values(np.zeros(SIZE, np.float32))
        if values.shape != (ARCS,) or values.dtype != np.float32:
            raise ValueError(f"it gives {values.dtype} of shape {values.shape}")
    except Exception as error:
        job = f"turn {SIZE} inputs into {ARCS} values"
        raise refusal(path, f"the policy does not {job}: {backends.one_line(error)}") from None
    return model, network


def _check_metadata(path: Path, given: dict[str, str], body: Body) -> None:
    source = f"{path}: not a toponav policy"
    if (version := validate(_Version, given, source).observation_version) != VERSION:
        versions = f"observation version {version}, and this toponav has {VERSION}"
        raise refusal(path, f"the policy is for {versions}; {_RETRAIN}")
    metadata = validate(_Metadata, given, source)
    if not math.isclose(metadata.decision_period_s, DECISION_PERIOD_S):
        periods = f"{metadata.decision_period_s:g} s, and this toponav every {DECISION_PERIOD_S} s"
        raise refusal(path, f"the policy decides every {periods}; {_RETRAIN}")
    for name, value, usual in zip(Weights._fields, metadata.follower or (), HAND_SET, strict=False):
        if not (low := usual / LATITUDE) <= value <= (high := usual * LATITUDE):
            raise refusal(path, f"the follower's {name} should be from {low:g} to {high:g}")
    for name, (low, high) in metadata.limits.items():
        if name not in Body._fields:
            raise refusal(source, f"limits: a robot has no {name[:40]!r}")
        if not low <= (value := getattr(body, name)) <= high:
            limits = f"{name} from {low:g} to {high:g}, and this robot's is {value:g}"
            raise refusal(path, f"the policy was trained for {limits}; {_RETRAIN}")
