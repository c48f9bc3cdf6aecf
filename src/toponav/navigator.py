"""The five stages, built from settings and joined by function calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, cast

from toponav.mapping.map_file import GridMap
from toponav.messages import Message, Stage
from toponav.robot import Body
from toponav.settings import STAGES, Settings

if TYPE_CHECKING:
    from toponav.mapping.mapper import Mapper


def build_stage(name: str, body: Body, settings: Settings, prior: GridMap | None) -> Stage:
    """Each stage is imported here, so that a process holds only the code that it runs."""
    match name:
        case "sensing":
            from toponav.sensing.sensing import Sensing

            return Sensing(body)
        case "mapper":
            from toponav.mapping.mapper import Mapper

            return Mapper(body, settings, prior)
        case "planner":
            from toponav.planning.planner import Planner

            return Planner(body, settings)
        case "controller":
            return _controller(body, settings.controller)
        case _:
            from toponav.control.guard import Guard

            return Guard(body, settings)


def _controller(body: Body, pilot: str) -> Stage:
    from toponav.control.controller import Controller
    from toponav.control.follower import Follower
    from toponav.control.learned import Learned
    from toponav.control.policy_file import follower_weights, load_policy

    if pilot == "follower":
        return Controller(body)
    network = load_policy(pilot, body)
    weights = follower_weights(network)
    return Controller(body, Follower(body, weights) if weights else Learned(body, network))


class Navigator:
    """Steps the stages in order. What one says to an earlier one is heard on the next step."""

    def __init__(
        self, body: Body, settings: Settings, prior: GridMap | None, names: Iterable[str] = STAGES
    ) -> None:
        self.stages = {name: build_stage(name, body, settings, prior) for name in names}
        self.join(self.stages)

    def join(self, fronts: Mapping[str, Stage]) -> None:
        """From now on, reach each stage through the one of its name here."""
        self._fronts = list(fronts.values())
        self._takers: dict[type[Message], list[Stage]] = defaultdict(list)
        for name, stage in self.stages.items():
            for kind in stage.INPUTS:
                self._takers[kind].append(fronts[name])

    def tell(self, messages: Iterable[Message]) -> None:
        for message in messages:
            for taker in self._takers[type(message)]:
                taker.take(message)

    def step(self, now_s: float, inputs: Iterable[Message]) -> list[Message]:
        """Return everything that the stages said."""
        self.tell(inputs)
        said = []
        for stage in self._fronts:
            if out := stage.step(now_s):
                self.tell(out)
                said += out
        return said

    def close(self) -> None:
        if mapper := self.stages.get("mapper"):
            cast("Mapper", mapper).close()
