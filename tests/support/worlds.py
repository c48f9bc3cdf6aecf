"""Small worlds, maps and runs for tests."""

import contextlib
from pathlib import Path

import numpy as np
from PIL import Image

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.settings import EvalSettings
from toponav.sim.world import World, wall

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
CHANGING = Path(__file__).with_name("changing.yaml")


def room(width_m, height_m, walls=(), boxes=(), circles=()):
    """A walled room with its corner at the origin, and inner walls given by their ends."""
    corners = [(0, 0), (width_m, 0), (width_m, height_m), (0, height_m), (0, 0)]
    outer = [(*a, *b) for a, b in zip(corners, corners[1:], strict=False)]  # noqa: RUF007
    return World.of_shapes(
        "room", [*(wall(*ends, 0.1) for ends in [*outer, *walls]), *boxes], list(circles)
    )


def write_map(folder, pixels, resolution_m=0.05, origin=(0, 0, 0), free_thresh=0.196):
    """Write a map_server map from pixels whose row 0 is at the origin."""
    Image.fromarray(np.asarray(pixels, np.uint8)[::-1]).save(folder / "map.pgm")
    path = folder / "map.yaml"
    path.write_text(
        f"image: map.pgm\nresolution: {resolution_m}\norigin: {list(origin)}\n"
        f"negate: 0\noccupied_thresh: 0.65\nfree_thresh: {free_thresh}\n"
    )
    return path


def drive(world=None, on_tick=None, tamper=None, **given):
    """Drive a scenario's trips. Returns them, and the stages.

    `on_tick(evaluation, said)` sees every step, and `tamper(evaluation, inputs)` may first change
    what the stages are given.
    """
    if isinstance(world, str | Path):
        given, world = {**given, "world": str(world)}, None
    scenario = prepare(EvalSettings(**given), world)
    referee = Referee(scenario)
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        if on_tick or tamper:
            answer = evaluation.answer

            def watched(inputs):
                if tamper:
                    tamper(evaluation, inputs)
                said = answer(inputs)
                if on_tick:
                    on_tick(evaluation, said)
                return said

            evaluation.answer = watched
        evaluation.run(referee)
    return referee.trips, evaluation.navigator.stages


def outcomes(trips):
    return [trip.outcome for trip in trips]
