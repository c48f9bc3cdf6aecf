"""Whether the robot could still stop short of everything, having obeyed a command for a while."""

import math

import numpy as np

from toponav.footprint import spare_m, surroundings
from toponav.geometry import Array
from toponav.jit import kernel
from toponav.robot import Body

BRAKING_SHARE = 0.8  # of the profile's acceleration, which a dusty floor does not give in full
MAX_DELAY_S = 0.6
STEP_S = 0.025
_KEPT = 64

State = tuple[float, float, float, float, float]  # x, y, yaw, speed, yaw rate


@kernel
def advance(body: Body, state: State, command: tuple[float, float], share: float) -> State:
    """Return the state one short step later, with `share` of the base's acceleration."""
    x_m, y_m, yaw_rad, speed_mps, rate_radps = state
    most_mps = share * body.accel_mps2 * STEP_S
    most_radps = share * body.yaw_accel_radps2 * STEP_S
    gain_mps = min(max(command[0] - speed_mps, -most_mps), most_mps)
    gain_radps = min(max(command[1] - rate_radps, -most_radps), most_radps)
    step_m, turn_rad = (speed_mps + gain_mps / 2) * STEP_S, (rate_radps + gain_radps / 2) * STEP_S
    return (
        x_m + step_m * math.cos(yaw_rad + turn_rad / 2),
        y_m + step_m * math.sin(yaw_rad + turn_rad / 2),
        yaw_rad + turn_rad,
        speed_mps + gain_mps,
        rate_radps + gain_radps,
    )


class InFlight:
    """The latest commands, some of which have yet to reach the wheels."""

    def __init__(self) -> None:
        self.rows = np.zeros((_KEPT, 3))  # a ring of time, speed and yaw rate
        self.count = 0

    def add(self, now_s: float, command: tuple[float, float]) -> None:
        self.rows[self.count % _KEPT] = now_s, *command
        self.count += 1

    def after_delay(self, body: Body, state: State, now_s: float, delay_s: float) -> State:
        """Return the state in which a command sent now will find the robot."""
        return after_delay(body, state, self.rows, self.count, now_s, delay_s)


@kernel
def after_delay(
    body: Body, state: State, rows: Array, count: int, now_s: float, delay_s: float
) -> State:
    for left in range(math.ceil(delay_s / STEP_S - 1e-6), 0, -1):
        sent_s, command = now_s - (left - 0.5) * STEP_S, (0.0, 0.0)
        for k in range(count - 1, max(count - _KEPT, 0) - 1, -1):
            if rows[k % _KEPT, 0] <= sent_s:
                command = (rows[k % _KEPT, 1], rows[k % _KEPT, 2])
                break
        state = advance(body, state, command, 1.0)
    return state


@kernel
def can_stop(
    body: Body,
    points: Array,
    state: State,
    command: tuple[float, float],
    hold_s: float,
    margin_m: float,
) -> bool:
    """Return whether holding `command` and then braking keeps `margin_m` from all points."""
    fastest_mps = max(abs(state[3]), abs(command[0]))
    travel_m = fastest_mps * hold_s + fastest_mps**2 / (2 * BRAKING_SHARE * body.accel_mps2)
    near = surroundings(body, points, state[:3], body.swept_m + travel_m + margin_m, margin_m)
    if len(near) == 0:
        return True
    holding = math.ceil(hold_s / STEP_S)
    while holding > 0 or state[3] != 0.0 or state[4] != 0.0:
        if holding > 0:
            state = advance(body, state, command, 1.0)
        else:
            state = advance(body, state, (0.0, 0.0), BRAKING_SHARE)
        holding -= 1
        if spare_m(body, near, state[0], state[1], state[2]) < 0.0:
            return False
    return True
