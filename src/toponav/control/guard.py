"""The guard stage: the only source of motion. It passes what the robot can still brake from."""

from __future__ import annotations

import math
from typing import ClassVar

from toponav.control.braking import BRAKING_SHARE, MAX_DELAY_S, InFlight, can_stop
from toponav.control.feed import Feed
from toponav.control.sight import top_speed_mps
from toponav.messages import (
    Command,
    GuardState,
    Hold,
    Message,
    Motion,
    Mount,
    Odometry,
    Scan,
    Sweep,
    Wanted,
)
from toponav.robot import Body
from toponav.sensing.obstacles import Obstacles
from toponav.sensing.sensing import ODOMETRY_TIMEOUT_S, Sensing
from toponav.settings import CONTROL_PERIOD_S, RobotSettings, Settings

MARGIN_M = 0.02
COMMAND_TIMEOUT_S = 0.25
FREEZE_S = 0.3  # between steps
ZERO_FOR_S = 1.0  # then silence, so that a joystick works
_HOLD_S = 2 * CONTROL_PERIOD_S  # allows for one late step
_SCALES = (1.0, 0.75, 0.5, 0.25)
_STOP = (0.0, 0.0)


class Guard:
    INPUTS: ClassVar[tuple[type[Message], ...]] = (Scan, Mount, Odometry, Wanted, Hold)

    def __init__(self, body: Body, settings: Settings) -> None:
        self._body, self._scan_timeout_s = body, settings.scan_timeout_s
        self._sensing = Sensing(body)
        unseen_s = MAX_DELAY_S + _HOLD_S + settings.scan_timeout_s
        braking_m = body.speed_mps**2 / (2 * BRAKING_SHARE * body.accel_mps2)
        self._obstacles = Obstacles(2 * body.swept_m + braking_m + body.speed_mps * unseen_s + 0.3)
        topics = (
            settings if isinstance(settings, RobotSettings) else RobotSettings.model_construct()
        )
        self._scan_topic, self._odom_topic = topics.scan_topic, topics.odom_topic
        self._scans = Feed("scan", topics.scan_topic, settings.scan_timeout_s)
        self._odometry = Feed("odometry", topics.odom_topic, ODOMETRY_TIMEOUT_S)
        self.holds: dict[str, str] = {}  # reasons, by source
        self.active = False  # whether the last step gave a command
        self._sweep: Sweep | None = None
        self._wanted: Wanted | None = None
        self._sent, self._in_flight = _STOP, InFlight()
        self._stepped_s: float | None = None
        self._active_s = self._swept_s = -math.inf
        self._jump = ""
        self._reason: str | None = None

    @property
    def moving(self) -> bool:
        return self._sent != _STOP

    def overdue(self, now_s: float) -> bool:
        """Return whether the robot is moving on a scan that has grown too old since the step."""
        return self.moving and now_s - self._swept_s > self._scan_timeout_s

    def take(self, message: Message) -> None:
        if isinstance(message, Wanted):
            self._wanted = message
        elif isinstance(message, Hold):
            self.holds[message.source] = message.reason
        else:
            self._sensing.take(message)
            if isinstance(message, Odometry):
                self._odometry.stamp_s = message.stamp_s
            elif isinstance(message, Scan):
                self._scans.stamp_s = message.stamp_s

    def step(self, now_s: float) -> list[Message]:
        if sweep := self._sensing.new_sweep():
            self._sweep, self._swept_s, self._jump = sweep, min(sweep.stamp_s, now_s), ""
            self._obstacles.add(sweep)
        if self._stepped_s is not None and not 0.0 <= now_s - self._stepped_s <= FREEZE_S:
            self._start_again(now_s, now_s - self._stepped_s)
        self._stepped_s = now_s
        wanted, motion = self._wanted, self._sensing.motion(now_s)
        if wanted and not abs(now_s - wanted.stamp_s) <= COMMAND_TIMEOUT_S:
            wanted = None
        command, reason = _STOP, self._fault(now_s, motion, wanted)
        paused = bool(reason)
        if not paused:
            assert motion
            assert self._sweep
            command, reason = (
                self._limit(wanted, motion, self._sweep) if wanted else (_STOP, "idle")
            )
        if wanted or self.moving:
            self._active_s = now_s
        self._sent, self.active = command, now_s - self._active_s <= ZERO_FOR_S
        self._in_flight.add(now_s, command)
        out: list[Message] = [Command(now_s, *command)] if self.active else []
        if reason != self._reason:
            self._reason = reason
            out.append(GuardState(now_s, reason, paused))
        return out

    def _start_again(self, now_s: float, gap_s: float) -> None:
        """Trust nothing from before a freeze, or a jump of the clock."""
        self._jump = f"the guard was frozen, or the clock jumped, by {gap_s:.1f} s"
        self._wanted, self._swept_s, self._in_flight = None, -math.inf, InFlight()
        self._active_s = now_s if self.active else -math.inf

    def _fault(self, now_s: float, motion: Motion | None, wanted: Wanted | None) -> str:
        """Return why the robot must stand, if so. Causes come before their effects."""
        odometry, scans = self._odometry.problem(now_s), self._scans.problem(now_s)
        if stop := self.holds.get("emergency stop") or odometry or scans:
            return stop
        if self._sensing.mount is None:
            return (
                f"no transform on tf_static or tf from the base to the frame of {self._scan_topic}"
            )
        if motion is None:
            return f"the odometry on {self._odom_topic} is not a number"
        if now_s - self._swept_s > self._scan_timeout_s:
            if self._sensing.refusal:
                return f"the scan on {self._scan_topic} {self._sensing.refusal}"
            return self._jump or f"no new scan on {self._scan_topic}"
        if (last := self._wanted) and (last.speed_mps or last.yaw_rate_radps):
            if wanted is None:
                return "no new command on toponav/wanted"
            if not math.isfinite(last.speed_mps + last.yaw_rate_radps + last.delay_s):
                return "the command on toponav/wanted is not a number"
        return next((reason for _, reason in sorted(self.holds.items()) if reason), "")

    def _limit(
        self, wanted: Wanted, motion: Motion, sweep: Sweep
    ) -> tuple[tuple[float, float], str]:
        """Slow down along the wanted arc until it is safe."""
        body, speed_mps, rate_radps = self._body, wanted.speed_mps, wanted.yaw_rate_radps
        if (speed_mps, rate_radps) == _STOP:
            return _STOP, ""
        top_mps = top_speed_mps(body, sweep, speed_mps > 0)
        excess = max(1.0, abs(speed_mps) / top_mps, abs(rate_radps) / body.yaw_rate_radps)
        # A turn that takes more grip than braking does may skid, or lift a wheel.
        excess = max(excess, math.sqrt(abs(speed_mps * rate_radps) / body.accel_mps2))
        delay_s = min(max(body.delay_s, wanted.delay_s), MAX_DELAY_S)
        state = (*motion.odom_from_base, motion.speed_mps, motion.yaw_rate_radps)
        state = self._in_flight.after_delay(body, state, motion.stamp_s, delay_s)
        for scale in _SCALES:
            command = (speed_mps * scale / excess, rate_radps * scale / excess)
            # Below its dead band the base would only turn, which is not the arc that was checked.
            if abs(command[0]) < wanted.dead_band_mps <= abs(speed_mps):
                break
            if can_stop(body, self._obstacles.points_odom, state, command, _HOLD_S, MARGIN_M):
                return command, "" if scale == 1.0 else "slowed for an obstacle"
        return _STOP, "stopped for an obstacle"
