"""Whole-stack runs on a changing site: by a planner, by the shortest route, and by an oracle."""

import contextlib
import copy
import dataclasses

import numpy as np

from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.messages import MapRequest
from toponav.planning.costs import Costs
from toponav.planning.propagation import Propagation
from toponav.settings import EvalSettings
from toponav.sim.floor import building_plan

_ALONG = np.linspace(0, 1, 21)


def during(world, first, last):
    """Return a world whose troubles are there only in these trips."""

    def limited(items):
        rules = (item.present.model_copy(update={"trips": ((first, last),)}) for item in items)
        return tuple(item._replace(present=rule) for item, rule in zip(items, rules, strict=True))

    kinds = ("obstacles", "floors", "people")
    return dataclasses.replace(world, **{kind: limited(getattr(world, kind)) for kind in kinds})


def drive(world, seed, trips, forget=False, planner_for=None, with_plan=True, **settings):
    """Drive a range of a site's trips, from the building's plan. Returns them."""
    scenario = prepare(EvalSettings(seed=seed, trips=trips.stop, **settings), world)
    goals = scenario.settings.goal
    start = (*goals[trips.start - 1], 0.0) if trips.start else scenario.settings.start
    update = {"start": start, "goal": goals[trips.start :]}
    scenario.settings = scenario.settings.model_copy(update=update)
    scenario.prior = building_plan(world) if with_plan else None
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        stages = evaluation.navigator.stages
        site = stages["mapper"].site
        blank = copy.deepcopy((site.grid, site.graph)) if forget else None
        if planner_for:
            stages["planner"].router.planner = planner_for(scenario.robot.body, evaluation.sim)

        def after_trip(_):
            if forget:
                site.grid, site.graph, site.lasting = *copy.deepcopy(blank), None
                stages["mapper"].take(MapRequest(0.0))

        referee = Referee(scenario, after_trip)
        referee.trips += [None] * trips.start  # so that each trip meets its own draws
        evaluation.run(referee)
    return referee.trips[trips.start :]


def crowd_slowness(world, trips, speed_mps):
    """Measure how much each crowd slowed trips through it, since no formula gives that."""
    found = []
    for group in world.people:
        time_s = length_m = 0.0
        for track in (trip.track[::20] for trip in trips if group.shape):
            inside = group.shape.distance_m(*track[1:, 1:3].T) < 0
            steps = np.diff(track, axis=0)[inside]
            time_s += steps[:, 0].sum()
            length_m += np.hypot(*steps[:, 1:3].T).sum()
        found.append(max(time_s * speed_mps / length_m, 1.0) if length_m > 3 else 1.0)
    return found


def shortest(world):
    """Return `drive`'s settings for the shortest route, which turns from a shut door at once."""
    return _told(world, lambda *_: 1.0, lambda *_: (0.0, np.inf))


def oracle(world, crowds):
    """Return `drive`'s settings for a planner that is told the true odds and speeds."""
    slow = [(f.shape, 1 / f.speed_share, f.present) for f in world.floors]
    slow += [(g.shape, s, g.present) for g, s in zip(world.people, crowds, strict=True) if g.shape]

    def slowness_at(x, y, trip):
        excess = [(s - 1) * p.odds_in(trip) * (shape.distance_m(x, y) < 0) for shape, s, p in slow]
        return 1 + np.max(excess, axis=0, initial=0.0)

    return _told(
        world, slowness_at, lambda present, trip: (present.odds_in(trip), _wait_s(present))
    )


def _told(world, slowness_at, odds_and_wait):
    def planner_for(body, sim):
        class Told(Costs):
            def estimate(self, ids, driven_m):
                wait_s, odds = super().estimate(ids, driven_m)[2], np.zeros(len(ids))
                edges, xy = self.graph.edges[ids], self.graph.node_xy
                a, b = xy[edges["a"], :, None], xy[edges["b"], :, None]
                x, y = (a + (b - a) * _ALONG).swapaxes(0, 1)
                slowness = np.broadcast_to(slowness_at(x, y, sim.trip), x.shape).mean(axis=1)
                for shape, present, _ in world.obstacles:
                    across = (shape.distance_m(x, y) < body.passable_m).any(axis=1)
                    odds[across], wait_s[across] = odds_and_wait(present, sim.trip)
                return np.column_stack((slowness, slowness)), odds, wait_s

        return lambda graph: Told(graph, Propagation(graph))

    return {"planner_for": planner_for, "exploration": 0, "forget": True}


def _wait_s(present):
    if present.cycle_s:
        return present.cycle_s[0] / 2
    return present.every_s * (1 / (1 - present.odds) - 0.5) if present.every_s else np.inf
