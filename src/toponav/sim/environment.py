"""The Gymnasium environment `toponav/Drive-v1`: drive a generated route, quickly and unharmed.

A step is 0.1 s. The observation is that of `control/observation.py`, and an action is an arc of
`control/arcs.py`; `info["action_mask"]` marks those that the robot could brake from. A command that
the guard would not pass becomes a stop. docs/training.md tabulates the reward.

An episode terminates on arrival or contact, and is truncated after 2.5 times the route's time at
top speed, plus 6 s and more for a sluggish robot, or if the physics goes unstable. Its last `info`
has `arrived`, `contact`, `time_s`, `pace` and `guarded`.
"""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from toponav.control.arcs import ARCS
from toponav.control.follower import Weights
from toponav.control.observation import DECISION_PERIOD_S, SIZE, allowed
from toponav.errors import InputError
from toponav.files import suggest
from toponav.geometry import Array
from toponav.robot import load_robot
from toponav.sim.courses import KINDS, draw_course
from toponav.sim.episode import Episode
from toponav.sim.fleet import Fleet
from toponav.sim.variety import draw_chassis, draw_robot

Info = dict[str, Any]


class DriveVectorEnv(VectorEnv[Array, Array, Array]):
    """`robot` narrows the robots to those near a profile, and `kind` the courses to one kind.

    `level`, from 0 to 1, is the difficulty of the courses to come, and may be set at any time.
    """

    FLEET = Fleet

    def __init__(
        self, num_envs: int, robot: str | None = None, kind: str | None = None, level: float = 1.0
    ) -> None:
        if kind not in (None, *KINDS):
            raise InputError(f"unknown kind of course {kind!r}; {suggest(kind, list(KINDS))}")
        if not 0 <= level <= 1:
            raise InputError(f"level should be from 0 to 1, not {level}")
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self.level, self._kind = num_envs, level, kind
        self._like = load_robot(robot) if robot else None
        self.single_observation_space = Box(-2.0, 2.0, (SIZE,), np.float32)
        self.single_action_space = Discrete(ARCS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._fleet: Fleet | None = None
        self._episodes: list[Episode] = []

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        if seed is not None or self._fleet is None:  # the solver remembers earlier contacts
            self.close_extras()
            self._fleet = self.FLEET(
                [draw_chassis(self.np_random, self._like) for _ in range(self.num_envs)]
            )
        self._episodes = [self._begin(i) for i in range(self.num_envs)]
        return self._observe()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        if self._fleet is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        episodes, bases = self._episodes, self._fleet.bases
        arcs = np.asarray(actions).tolist()
        if not 0 <= min(arcs) <= max(arcs) < ARCS:
            raise InputError(f"an action should be from 0 to {ARCS - 1}")
        for episode, base, arc in zip(episodes, bases, arcs, strict=True):
            base.command = episode.command(arc)
        self._fleet.advance(DECISION_PERIOD_S)
        rewards, ended = np.zeros(self.num_envs), Info()
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for i, episode in enumerate(episodes):
            if episode.outcome:
                episodes[i] = self._begin(i)
                continue
            rewards[i] = episode.arrive_at(bases[i].chassis.state())
            if episode.outcome:
                (truncated if episode.outcome == "timeout" else terminated)[i] = True
                ended = self._add_info(ended, episode.summary(), i)
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, {**info, **ended}

    def harms(self) -> Array:
        """Return the part of each last reward that is due to contact, nearness and straying."""
        return np.array([episode.harm for episode in self._episodes])

    def follow(self, weights: Weights) -> list[int]:
        """Return actions that, for this step only, drive as the follower would."""
        return [episode.follow(weights) for episode in self._episodes]

    def close_extras(self, **kwargs: Any) -> None:
        if self._fleet:
            self._fleet.close()
        self._fleet = None

    def _begin(self, i: int) -> Episode:
        assert self._fleet
        # A generator of its own, so that later courses do not depend on how long this one takes.
        rng = self.np_random.spawn(1)[0]
        robot = draw_robot(rng, self._like)
        course = draw_course(rng, robot.body, self.level, self._kind)
        return Episode(robot, course, self._fleet.enter(i, robot, course, rng), rng)

    def _observe(self) -> tuple[Array, Info]:
        observations = np.array([episode.observation for episode in self._episodes])
        return observations, {
            "action_mask": allowed(observations),
            "_action_mask": np.ones(self.num_envs, bool),
        }


class DriveEnv(gymnasium.Env[Array, int]):
    """One robot. It takes the arguments of `DriveVectorEnv`."""

    def __init__(
        self, robot: str | None = None, kind: str | None = None, level: float = 1.0
    ) -> None:
        self.vector = DriveVectorEnv(1, robot, kind, level)
        self.observation_space = self.vector.single_observation_space
        self.action_space = self.vector.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        observations, info = self.vector.reset(seed=seed)
        return observations[0], _first(info)

    def step(self, action: int) -> tuple[Array, float, bool, bool, Info]:
        observations, rewards, terminated, truncated, info = self.vector.step(np.array([action]))
        return (
            observations[0],
            float(rewards[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            _first(info),
        )

    def close(self) -> None:
        self.vector.close_extras()


def _first(info: Info) -> Info:
    return {name: values[0] for name, values in info.items() if not name.startswith("_")}
