"""What a run's report costs to collect, write, open and move through, for one hour and for ten.

python -m benchmarks.report_speed [--world NAME] [--robot NAME] [--keep DIR]

One hour is driven. For ten, all that the stages said in it is told to one collector ten times.
"""

import argparse
import contextlib
import gc
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np

from tests.support.browser import chromium, opened
from toponav.experiments.evaluate import Evaluation
from toponav.experiments.referee import Referee
from toponav.experiments.scenario import prepare
from toponav.report.collector import Collector
from toponav.report.results import Results, write_results
from toponav.settings import EvalSettings

HOUR_S = 3600.0
# Reading a pixel back makes the canvases paint, which they would otherwise put off.
MOVE = """count => {
  const slider = document.getElementById("slider");
  for (let k = 0; k < count; k++) {
    slider.value = (k * 0.618 % 1) * slider.max;
    slider.dispatchEvent(new Event("input"));
    for (const canvas of document.querySelectorAll("#plan canvas")) {
      canvas.getContext("2d").getImageData(0, 0, 1, 1);
    }
  }
}"""
MOVES = 50


def drive_an_hour(scenario):
    """Return each step's time, messages and true pose, and the processor seconds of them all."""
    referee, steps = Referee(scenario), []
    with contextlib.closing(Evaluation(scenario)) as evaluation:
        sim, began_s = evaluation.sim, time.process_time()
        while len(steps) < 2 or steps[-1][0] - steps[0][0] < HOUR_S:
            readings, orders = sim.tick(), referee.watch(sim)
            referee.hear(said := evaluation.answer(readings + orders))
            steps.append((sim.now_s, orders + said, sim.body.world_from_base))
    return steps, time.process_time() - began_s


def megabytes_held(root):
    seen, waiting, total = set(), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type | types.ModuleType | types.FunctionType):
            continue
        seen.add(id(item))
        total += sys.getsizeof(item)
        waiting += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total / 1e6


def in_browser(browser, report):
    """Return the processor seconds of all of Chromium's processes to open, and for one move."""
    session = browser.new_browser_cdp_session()

    def spent_s():
        return {
            p["id"]: p["cpuTime"] for p in session.send("SystemInfo.getProcessInfo")["processInfo"]
        }

    def since_s(before):
        return sum(now_s - before.get(process, 0.0) for process, now_s in spent_s().items())

    before = spent_s()
    with opened(browser, report, 1400) as page:
        open_s, before = since_s(before), spent_s()
        page.evaluate(MOVE, MOVES)
        return open_s, since_s(before) / MOVES


def rows(scenario, steps, out):
    collector, tracks, collect_s = Collector(scenario.robot.body, scenario.settings), [], 0.0
    for hour in range(10):
        shift_s, began_s = hour * (HOUR_S + 1), time.process_time()
        for now_s, said, truth in steps:
            collector.hear(now_s + shift_s, said, truth)
        collect_s += time.process_time() - began_s
        for message in (message for _, said, _ in steps for message in said):
            message.stamp_s += HOUR_S + 1
        tracks.append([(now_s + shift_s, *truth) for now_s, _, truth in steps])
        if hour not in (0, 9):
            continue
        track, began_s = np.vstack(tracks), time.process_time()
        story, world = collector.story(), scenario.world
        results = Results(world.name, {}, 0, story.trips(track), story, world)
        report = write_results(results, out / f"{hour + 1}h")
        write_s = time.process_time() - began_s
        figures = (collect_s, megabytes_held(collector), write_s, report.stat().st_size / 1e6)
        cells = (str(hour + 1), f"{len(story.events):,}", *(f"{own:.1f}" for own in figures))
        yield report, f"| {' | '.join(cells)} "


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", default="warehouse")
    parser.add_argument("--robot", default="turtlebot4")
    parser.add_argument("--keep", type=Path, help="Folder for the reports.")
    arguments = parser.parse_args()
    scenario = prepare(EvalSettings(world=arguments.world, robot=arguments.robot, trips=2_000))
    gc.disable()  # or it would go through the hour's messages again and again
    steps, drive_s = drive_an_hour(scenario)
    print(f"Driving the hour took {drive_s:.1f} s.")
    print("| Hours | Events | Collect, s | Held, MB | Write, s | Page, MB | Open, s | Move, ms |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        measured = list(rows(scenario, steps, (arguments.keep or Path(scratch)).resolve()))
        with chromium() as browser:
            in_browser(browser, measured[0][0])  # the browser's own start is not counted
            for report, row in measured:
                open_s, move_s = in_browser(browser, report)
                print(f"{row}| {open_s:.1f} | {1000 * move_s:.0f} |", flush=True)


if __name__ == "__main__":
    main()
