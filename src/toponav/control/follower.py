"""The follower: steers at a point on the local path, by the best arc that it can brake from."""

import math
from typing import NamedTuple

from toponav.control.braking import State, can_stop
from toponav.control.local_path import ROOM, SPEED, X, Y
from toponav.control.pilot import Situation, Velocity
from toponav.footprint import spare_m, surroundings
from toponav.geometry import Array
from toponav.jit import kernel
from toponav.polyline import locate
from toponav.robot import Body

MARGIN_M = 0.03  # more than the guard's, so that the guard seldom has to act
_HOLD_S = 0.25

# Arcs around the one that aims at the point, as a share of its speed and a change of yaw rate
# in shares of the limit. Slowing down and swerving both cost.
_FAN = tuple(
    sorted(
        (
            (share, swerve)
            for share in (1.0, 0.7, 0.45, 0.2)
            for swerve in (0.0, 0.1, -0.1, 0.25, -0.25)
        ),
        key=lambda arc: 1 - arc[0] + 3 * abs(arc[1]),
    )
)


class Weights(NamedTuple):
    """What policy search may change. No margin of safety is among them."""

    look_m: float = 0.25  # to the point that is steered at, when at rest
    look_s: float = 0.4  # and its growth with speed
    spot_turn_rad: float = 0.9  # the bearing beyond which the robot turns on the spot
    roomy_m: float = 0.2  # with less room, both of those shrink
    least_ease: float = 0.6  # down to this share
    boldness: float = 1.5  # how well speed holds up as the bearing grows
    turn_gain: float = 3.0
    pursuit_gain: float = 2.0


HAND_SET = Weights()
LATITUDE = 2.0  # the factor by which a searched weight may differ from the hand-set one


class Follower:
    patience_s = 0.0

    def __init__(self, body: Body, weights: Weights = HAND_SET) -> None:
        self._body, self._weights = body, tuple(weights)  # numba takes a plain tuple sooner

    def steer(self, situation: Situation) -> Velocity | None:
        path, obstacles, _, state, _, ends, top_mps, *_ = situation
        speed_mps, rate_radps, safe = _steer(
            self._body, self._weights, path, obstacles, state, ends, top_mps
        )
        return (speed_mps, rate_radps) if safe else None


@kernel
def turn_rate_radps(body: Body, error_rad: float, gain: float) -> float:
    """Return a yaw rate that closes a heading error without overshooting."""
    stoppable_radps = math.sqrt(body.yaw_accel_radps2 * abs(error_rad))
    return math.copysign(
        min(gain * abs(error_rad), stoppable_radps, body.yaw_rate_radps), error_rad
    )


@kernel
def can_turn(body: Body, obstacles: Array, state: State, turn_rad: float) -> bool:
    """Return whether there is room to turn on the spot by an angle."""
    x_m, y_m, yaw_rad = state[:3]
    near = surroundings(body, obstacles, state[:3], body.swept_m + MARGIN_M, MARGIN_M)
    steps = int(abs(turn_rad) / 0.08) + 1
    for i in range(1, steps + 1):
        if spare_m(body, near, x_m, y_m, yaw_rad + turn_rad * i / steps) < 0.0:
            return False
    return True


@kernel
def _steer(
    body: Body,
    weights: tuple[float, ...],
    path: Array,
    obstacles: Array,
    state: State,
    ends: bool,
    top_mps: float,
) -> tuple[float, float, bool]:
    """Return a speed and a yaw rate, and whether any arc was safe."""
    look_m, look_s, spot_turn_rad, roomy_m, least_ease, boldness, turn_gain, pursuit_gain = weights
    x_m, y_m, yaw_rad, speed_mps, _ = state
    along, _ = locate(path, x_m, y_m, 0.0)
    i = min(int(along), len(path) - 2)
    # Looking far and turning on the move are smooth, but take room that a tight spot lacks.
    room_m = math.inf
    for k in range(i, min(i + 5, len(path))):
        room_m = min(room_m, path[k, ROOM])
    ease = min(max(room_m / roomy_m, least_ease), 1.0)
    look_m, spot_turn_rad = (look_m + look_s * abs(speed_mps)) * ease, spot_turn_rad * ease**2
    ahead = min(along + look_m / 0.1, len(path) - 1.0)
    k = min(int(ahead), len(path) - 2)
    dx = path[k, X] + (path[k + 1, X] - path[k, X]) * (ahead - k) - x_m
    dy = path[k, Y] + (path[k + 1, Y] - path[k, Y]) * (ahead - k) - y_m
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    bearing_rad = math.atan2(cos * dy - sin * dx, cos * dx + sin * dy)
    distance_m = math.sqrt(dx * dx + dy * dy)

    limit_mps = min(path[i, SPEED], path[i + 1, SPEED])
    if ends and ahead == len(path) - 1.0:
        braking_mps = math.sqrt(body.accel_mps2 * distance_m)
        limit_mps = min(
            path[max(i - 1, 0), SPEED] + 0.05, body.speed_mps, braking_mps, 4 * distance_m
        )
    if abs(bearing_rad) > spot_turn_rad and not can_turn(body, obstacles, state, bearing_rad):
        return 0.0, 0.0, False
    aligned = boldness * (1.0 - abs(bearing_rad) / spot_turn_rad)
    aim_mps = min(limit_mps, top_mps) * min(max(aligned, 0.0), 1.0)
    gain = max(turn_gain, pursuit_gain * aim_mps / max(distance_m, 0.1))
    aim_radps = turn_rate_radps(body, bearing_rad, gain)
    for share, swerve in _FAN:
        rate_radps = aim_radps * (0.5 + share / 2) + swerve * body.yaw_rate_radps * (aim_mps > 0.0)
        rate_radps = min(max(rate_radps, -body.yaw_rate_radps), body.yaw_rate_radps)
        if can_stop(body, obstacles, state, (aim_mps * share, rate_radps), _HOLD_S, MARGIN_M):
            return aim_mps * share, rate_radps, True
    if abs(bearing_rad) > 0.1 and can_turn(body, obstacles, state, bearing_rad):
        return 0.0, aim_radps, True
    return 0.0, 0.0, False
