"""Robots drawn at random, so that one policy serves many."""

from __future__ import annotations

import math

import numpy as np

from toponav.robot import Lidar, Robot

Limits = dict[str, tuple[float, float]]  # least and most, by a field of `Body`

ANY_ROBOT: Limits = {
    "speed_mps": (0.15, 2.5),
    "yaw_rate_radps": (0.8, 5.0),
    "accel_mps2": (0.4, 5.0),
    "yaw_accel_radps2": (1.5, 12.0),
    "swept_m": (0.08, 0.6),
    "delay_s": (0.0, 0.3),
}
_SPREAD = 1.2  # about a given robot
_LONGEST_BRAKING_S = 1.2


def limits_for(robot: Robot | None) -> Limits:
    """Return what `draw_robot` draws within."""
    if robot is None:
        return ANY_ROBOT
    body = robot.body._asdict()
    limits = {name: (body[name] / _SPREAD, body[name] * _SPREAD) for name in ANY_ROBOT}
    return {**limits, "delay_s": (0.0, robot.delay_s + 0.15)}


def draw_robot(rng: np.random.Generator, like: Robot | None) -> Robot:
    """Return a robot with any outline, limits and lidar, or with ones near those of `like`."""
    limits, u = limits_for(like), rng.random(16).tolist()

    def within(name: str, share: float, least: float = 0.0) -> float:
        low, high = limits[name]
        return _between(max(low, least), high, share)

    speed_mps = within("speed_mps", u[0] ** 0.5)  # the fast have more to learn
    if like is None:
        half_x_m, half_y_m = (0.8 + 0.7 * u[1], 1.0) if u[2] < 0.7 else (0.0, 0.0)
        center_x_m, round_m = half_x_m * min(0.8 * u[3] - 0.5, 0.1), float(not half_x_m)
        lidar = Lidar.model_construct(
            x_m=0.0,
            yaw_rad=0.0,
            field_of_view_deg=min(200 + 320 * u[4], 360.0),
            beams=round(_between(120, 720, u[5] ** 2)),
            rate_hz=5.0 if u[6] < 0.3 / (1 + speed_mps) else 10.0,
            range_max_m=max(3.5 + 4.5 * u[7], 3 * speed_mps),
            noise_m=0.02 * u[8],
            range_min_m=0.05,
        )
    else:
        center_x_m, half_x_m, half_y_m, round_m = like.body[:4]
        lidar = like.lidar
    scale = within("swept_m", (u[9] + u[10]) / 2)
    scale /= math.hypot(abs(center_x_m) + half_x_m, half_y_m) + round_m
    least_mps2 = 0.0 if like else speed_mps / _LONGEST_BRAKING_S
    return Robot.model_construct(
        radius_m=round_m * scale or None,
        length_m=2 * half_x_m * scale or None,
        width_m=2 * half_y_m * scale or None,
        center_x_m=center_x_m * scale,
        speed_mps=speed_mps,
        yaw_rate_radps=within("yaw_rate_radps", u[11] ** 0.7),
        accel_mps2=within("accel_mps2", u[12] ** 0.7, least_mps2),
        yaw_accel_radps2=within("yaw_accel_radps2", u[13] ** 0.7),
        delay_s=0.05 * round(limits["delay_s"][1] * u[14] ** 2 / 0.05),
        trust_no_return=True,
        lidar=lidar,
    )


def draw_chassis(rng: np.random.Generator, like: Robot | None) -> Robot:
    """Return a robot of which only mass, wheels and track matter."""
    if like:
        return like
    size_m = _between(0.16, 0.6, rng.random())
    return Robot.model_construct(
        radius_m=0.6 * size_m,
        mass_kg=rng.uniform(30, 90) * size_m**2,
        wheel_radius_m=rng.uniform(0.13, 0.2) * size_m,
        height_m=0.6 * size_m,
        track_m=size_m,
        speed_mps=1.0,
        yaw_rate_radps=1.0,
        accel_mps2=1.0,
        yaw_accel_radps2=1.0,
    )


def _between(low: float, high: float, share: float) -> float:
    """Interpolate on a logarithmic scale."""
    return float(low * (high / low) ** share)
