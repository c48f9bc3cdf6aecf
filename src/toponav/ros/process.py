"""One process of a run: `python -m toponav.ros.process NODE[,NODE] MODE SETTINGS_JSON`."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
import threading
from typing import cast

import rclpy
from rclpy.signals import SignalHandlerOptions

from toponav.bags.journal import Journal
from toponav.bags.link import Sender
from toponav.errors import InputError, NodeSilent
from toponav.mapping.prior import load_prior
from toponav.navigator import build_stage
from toponav.rehearsal import rehearse
from toponav.robot import load_robot
from toponav.ros.layout import OWN_TF, Mode
from toponav.ros.nodes import NODES
from toponav.settings import EvalSettings, ReplaySettings, RobotSettings
from toponav.signals import STOP_SIGNALS

try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # Humble
    from rclpy.executors import SingleThreadedExecutor as Executor

_SLOW_START_S = 20.0
_COMPILING = "toponav: still starting; after an install, compiling takes a minute or more"


class Spinner:
    """Spins until a signal or the parent's death, and leaves ROS up for a last message."""

    def __init__(self) -> None:
        self._parent, self._stopping = os.getppid(), False
        # A namespace has its own transforms, as in Nav2. The first rule wins, so a user's do.
        rclpy.init(args=[*sys.argv, *OWN_TF], signal_handler_options=SignalHandlerOptions.NO)
        self.executor = Executor()

    def catch_signals(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))

    def spin_once(self, timeout_s: float) -> None:
        if self._stopping or os.getppid() != self._parent:
            raise KeyboardInterrupt
        self.executor.spin_once(timeout_s)


def run_stages(spinner: Spinner, names: list[str], mode: Mode, settings: RobotSettings) -> int:
    body = load_robot(settings.robot).body
    prior = load_prior(settings) if "mapper" in names else None
    notice = threading.Timer(_SLOW_START_S, lambda: print(_COMPILING, file=sys.stderr))
    notice.daemon = True
    if "mapper" in names:  # which has the most to compile
        notice.start()
    stages = {name: build_stage(name, body, settings, prior) for name in names}
    rehearse(names, settings.planner)
    notice.cancel()
    spinner.catch_signals()
    sender = Sender() if settings.record else None
    journals = {name: Journal(name, sender.write) for name in names} if sender else {}
    if "mapper" in journals:
        from toponav.bags import baggage

        baggage.begin(journals["mapper"], settings)
    nodes = [
        NODES[name](stage, settings, mode, journals.get(name)) for name, stage in stages.items()
    ]
    if names == ["sensing", "controller"]:  # on the way from scan to command
        nodes[0].port.hand_to(nodes[1].port)
    for node in nodes:
        spinner.executor.add_node(node)
    gc.freeze()  # or a full collection would scan every module in the middle of a step
    try:
        while True:
            spinner.spin_once(0.1)  # a longer spell would not end while a process is behind
    except KeyboardInterrupt:
        return 0
    finally:
        for node in nodes:
            node.close()
        if "planner" in names:
            for _ in range(10):  # lets a running goal's result go out
                spinner.executor.spin_once(0.01)
        if sender:
            for journal in journals.values():
                journal.end("close")
            sender.close()


def run_simulator(spinner: Spinner, settings: EvalSettings) -> int:
    from toponav.experiments.scenario import prepare  # driving does without the sim extra
    from toponav.experiments.session import run_trips
    from toponav.ros.simulator import SimulatorNode

    scenario = prepare(settings)
    spinner.catch_signals()
    node = SimulatorNode(scenario, spinner.spin_once)
    spinner.executor.add_node(node)
    return run_trips(scenario, node.run)


def run_player(spinner: Spinner, settings: ReplaySettings) -> int:
    from toponav.bags.reader import Bag
    from toponav.bags.readings import Readings
    from toponav.ros.player import PlayerNode

    with Bag(settings.bag) as bag:
        readings = Readings(bag, settings)
        if settings.memory:
            readings.refuse_doubtful_mount()
        for note in (*bag.losses, *readings.notes):
            print(f"toponav: warning: {note}", file=sys.stderr)
        spinner.catch_signals()
        node = PlayerNode(bag, readings, settings, spinner.spin_once)
        spinner.executor.add_node(node)
        node.run()
    return 0


def main() -> int:
    names, mode, given = sys.argv[1:4]
    # Whoever started this process has read the same map, and given its warnings.
    logging.getLogger("toponav.mapping.map_file").setLevel(logging.ERROR)
    spinner = Spinner()
    try:
        if names == "simulator":
            return run_simulator(spinner, EvalSettings.model_validate_json(given))
        if names == "player":
            return run_player(spinner, ReplaySettings.model_validate_json(given))
        settings = RobotSettings.model_validate_json(given)
        return run_stages(spinner, names.split(","), cast(Mode, mode), settings)
    except (InputError, NodeSilent) as error:
        print(f"toponav: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 0
    finally:
        spinner.executor.shutdown()
        rclpy.shutdown()


if __name__ == "__main__":
    sys.exit(main())
