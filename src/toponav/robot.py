"""Robot profiles: the shape, limits and lidar of a differential-drive base."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import NamedTuple

from pydantic import Field, model_validator

from toponav.errors import InputError
from toponav.files import Model, read_yaml, suggest, validate
from toponav.paths import shipped_by_name

PASSING_MARGIN_M = 0.05


class Body(NamedTuple):
    """A profile as compiled code takes it. The outline is a box grown by `round_m`."""

    center_x_m: float
    half_x_m: float
    half_y_m: float
    round_m: float
    swept_m: float  # radius that turning on the spot sweeps
    passable_m: float  # least clearance of the axle's centre on any route
    comfortable_m: float  # clearance kept where there is room
    speed_mps: float
    reverse_mps: float
    yaw_rate_radps: float
    accel_mps2: float
    yaw_accel_radps2: float
    delay_s: float
    trust_no_return: float  # 1 or 0; a tuple of floats alone is quickest to pass


class Lidar(Model):
    """The simulated lidar. A real one describes itself in its scans and transforms."""

    x_m: float = Field(0.0, ge=-2, le=2)
    y_m: float = Field(0.0, ge=-2, le=2)
    z_m: float = Field(0.2, gt=0, le=2)
    yaw_rad: float = Field(0.0, ge=-7, le=7)
    field_of_view_deg: float = Field(360.0, ge=90, le=360)
    beams: int = Field(360, ge=90, le=10_000)
    rate_hz: float = Field(10.0, ge=4, le=20)
    range_min_m: float = Field(0.12, ge=0, le=0.5)
    range_max_m: float = Field(8.0, ge=2, le=200)
    noise_m: float = Field(0.01, ge=0, le=0.05)


class Robot(Model):
    """Give `radius_m` for a round body, or `length_m` and `width_m` for a box."""

    radius_m: float | None = Field(None, ge=0.05, le=1)
    length_m: float | None = Field(None, ge=0.1, le=2)
    width_m: float | None = Field(None, ge=0.1, le=2)
    center_x_m: float = Field(0.0, ge=-1, le=1)
    height_m: float = Field(0.2, ge=0.05, le=2)
    mass_kg: float = Field(5.0, ge=0.2, le=500)
    wheel_radius_m: float = Field(0.05, ge=0.01, le=0.5)
    track_m: float = Field(0.3, ge=0.05, le=2)
    speed_mps: float = Field(ge=0.05, le=3)
    reverse_mps: float = Field(0.15, ge=0.02, le=1)
    yaw_rate_radps: float = Field(ge=0.2, le=10)
    accel_mps2: float = Field(ge=0.1, le=8)
    yaw_accel_radps2: float = Field(ge=0.2, le=30)
    delay_s: float = Field(0.05, ge=0, le=0.5)
    trust_no_return: bool = False
    lidar: Lidar = Lidar.model_validate({})

    @model_validator(mode="after")
    def _has_one_shape(self) -> Robot:
        is_round = self.radius_m is not None
        if (self.length_m is None, self.width_m is None) != (is_round, is_round):
            raise ValueError("give either radius_m, or both length_m and width_m")
        if abs(self.center_x_m) >= (self.radius_m or 0) + (self.length_m or 0) / 2:
            raise ValueError("center_x_m puts the axle outside the body")
        return self

    @property
    def half_width_m(self) -> float:
        return (self.radius_m or 0.0) + (self.width_m or 0.0) / 2

    @property
    def body(self) -> Body:
        half_x_m, half_y_m = (self.length_m or 0.0) / 2, (self.width_m or 0.0) / 2
        round_m = self.radius_m or 0.0
        swept_m = math.hypot(abs(self.center_x_m) + half_x_m, half_y_m) + round_m
        return Body(
            self.center_x_m,
            half_x_m,
            half_y_m,
            round_m,
            swept_m,
            self.half_width_m + PASSING_MARGIN_M,
            max(self.half_width_m + 0.16, swept_m + 0.08) + 0.06 * self.speed_mps,
            self.speed_mps,
            min(self.reverse_mps, self.speed_mps),
            self.yaw_rate_radps,
            self.accel_mps2,
            self.yaw_accel_radps2,
            self.delay_s,
            float(self.trust_no_return),
        )


def load_robot(name_or_path: str) -> Robot:
    """Load a shipped profile by name, or a user's YAML file."""
    profiles = shipped_by_name("config")
    path = profiles.get(name_or_path.lower(), Path(os.path.expanduser(name_or_path)))
    if not path.suffix and not os.path.exists(path):
        raise InputError(f"unknown robot {name_or_path!r}; {suggest(name_or_path, list(profiles))}")
    return validate(Robot, read_yaml(path, "robot profile"), str(path))
