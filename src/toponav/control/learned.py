"""Steering by a learned policy, with the follower ready to take over."""

from __future__ import annotations

import logging
import math

import numpy as np

from toponav.control.backends import Network, one_line
from toponav.control.follower import Follower
from toponav.control.headway import Headway
from toponav.control.observation import DECISION_PERIOD_S, HANDOVER_M, allowed, observe
from toponav.control.pilot import Situation, Velocity
from toponav.robot import Body
from toponav.settings import CONTROL_PERIOD_S

_STINT_M = 1.0  # that the follower drives; four times as far after each failure in a row
_PROVEN_M = 2.0  # that the policy must then drive for its failures to be forgiven

_log = logging.getLogger(__name__)


class Learned:
    def __init__(self, body: Body, network: Network) -> None:
        self.network, self._body, self._follower = network, body, Follower(body)
        self.steps = 0  # that the policy has steered
        self._headway = Headway(body)
        # Long enough to let someone pass, and then turn right round.
        self.patience_s = 2.0 + math.pi / body.yaw_rate_radps
        self._command, self._decided_s = (0.0, 0.0), -math.inf
        self._failures = 0
        self._resumes_m = 0.0  # the headway at which the policy steers again
        self._untold = False

    def steer(self, situation: Situation) -> Velocity | None:
        headway = self._headway
        headway.follow(situation)
        parking = (
            situation.ends and math.dist(situation.path[-1, :2], situation.state[:2]) < HANDOVER_M
        )
        if parking or headway.best_m < self._resumes_m:
            headway.excuse()
        elif headway.idle_s > self.patience_s:
            self._failures *= headway.best_m < self._resumes_m + _PROVEN_M
            self._resumes_m = headway.best_m + _STINT_M * 4**self._failures
            self._failures, self._untold = self._failures + 1, True
        elif command := self._decide(situation):
            self.steps, self._untold = self.steps + 1, False
            return command
        command = self._follower.steer(situation)
        if command and self._untold:  # with no way on for either, the policy is not to blame
            self._untold = False
            _log.warning(
                "the policy made no headway in %.1f s, so the follower drives the next %.0f m",
                self.patience_s,
                self._resumes_m - headway.best_m,
            )
        return command

    def _decide(self, situation: Situation) -> Velocity | None:
        """Return the best allowed arc, or None from a policy that is broken."""
        # Steps jitter on a robot, so the nearest one decides.
        if 0.0 <= situation.now_s - self._decided_s < DECISION_PERIOD_S - CONTROL_PERIOD_S / 2:
            return self._command
        observation, commands = observe(self._body, *situation[:-1])
        try:
            values = self.network.values(observation)
            if not np.isfinite(values).all():
                raise ValueError("its values are not numbers")
            arc = np.where(allowed(observation), values, -np.inf).argmax()
        except Exception as error:
            _log.warning("the follower drives from now on: the policy failed: %s", one_line(error))
            self._resumes_m = math.inf
            return None
        speed_mps, rate_radps = commands[arc].tolist()
        self._command, self._decided_s = (speed_mps, rate_radps), situation.now_s
        return self._command
