"""`toponav train`: a run in a folder, which keeps the best policy so far and can be resumed."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from rich.progress import Progress as Bar
from tensorboardX import SummaryWriter

from toponav.control.backends import Network
from toponav.control.policy_file import load_policy, policy_path
from toponav.experiments import checkpoint
from toponav.experiments.checkpoint import Judged, Progress
from toponav.experiments.export import read_weights
from toponav.experiments.judge import Verdict, driver_of, judge
from toponav.experiments.motor.deep import Deep
from toponav.experiments.motor.methods import make
from toponav.files import refusal
from toponav.report.curves import render_curves
from toponav.report.output import REPORT_NAME, prepare_folder, replace_file, writing
from toponav.robot import load_robot
from toponav.settings import Settings, TrainSettings
from toponav.signals import only_noted
from toponav.sim.variety import limits_for

POLICY_NAME, CHECKPOINT_NAME, EVENTS_NAME = "policy.onnx", "checkpoint.safetensors", "tensorboard"
_FIRST_JUDGED, _JUDGED_EVERY = 2_000, 256_000  # steps; at first the gaps grow fourfold
_LOGGED_EVERY, _SAVED_EVERY = 8_000, 64_000
INTERRUPTED = 130


class _Stopped(Exception):
    """A signal has asked the run to stop, and here it can be saved."""


def train(settings: TrainSettings) -> int:
    """Return the exit status: 0 if the folder holds a policy that drives, and else 1."""
    return train_one(settings, settings)[0]


def train_one(settings: TrainSettings, shown: TrainSettings) -> tuple[int, Verdict | None]:
    """Return the exit status and the kept policy's verdict. The report lists `shown`."""
    torch.set_num_threads(1)  # more only slow so small a network, and change its sums
    # Signals wait their turn, so that no checkpoint is taken in the middle of an update.
    with only_noted((signal.SIGINT, signal.SIGTERM)) as asked, contextlib.ExitStack() as held:
        run = _Run(settings, shown, held, asked)
        try:
            return run.complete(), run.best
        except _Stopped:
            return run.suspend(), run.best


def conclude(best: Verdict | None, out: Path) -> int:
    if best is None or not best.beats(None):
        print("No policy drives well enough yet. Give more --minutes or --steps to go on.")
        return 1
    print(f"Best on unseen courses: {in_words(best)}\nDrive with --controller {out / POLICY_NAME}")
    return 0


class _Run:
    def __init__(
        self,
        settings: TrainSettings,
        shown: TrainSettings,
        held: contextlib.ExitStack,
        asked: list[int],
    ) -> None:
        self._settings, self._shown, out = settings, shown, settings.out
        self._asked, started_s = asked, time.process_time()
        robot = load_robot(settings.robot) if settings.robot else None
        self._limits, self._method = limits_for(robot), make(settings)
        deep = self._method if isinstance(self._method, Deep) else None
        self._initial = settings.initial or ("learned" if robot and deep else "scratch")
        recipe = {
            "method": settings.method,
            "robot": robot.model_dump_json() if robot else "",
            "parts": ",".join(settings.parts),
            "seed": str(settings.seed),
            "initial": Path(self._initial).name,
        }
        self._progress = Progress(recipe=recipe)
        resumes = (out / CHECKPOINT_NAME).exists()
        if deep and self._initial != "scratch" and not resumes:
            deep.learner.start_from(read_weights(policy_path(self._initial), deep.learner.online))
            self._progress.level = 1.0
        prepare_folder(out, (POLICY_NAME, CHECKPOINT_NAME, REPORT_NAME))
        held.enter_context(alone_in(out))
        if resumes:
            self._progress = checkpoint.restore(out / CHECKPOINT_NAME, self._method, recipe)
        progress = self._progress
        self._started_s = started_s - 60 * progress.minutes
        device = deep.device if deep else "cpu"
        print(f"{'Resuming' if resumes else 'Training'} in {out}, on {device}", flush=True)
        self.best: Verdict | None = None
        self._earlier: Network | None = None  # the policy that the folder already holds
        if (out / POLICY_NAME).exists():
            body = (robot or load_robot(Settings.model_fields["robot"].default)).body
            self._earlier = load_policy(str(out / POLICY_NAME), body)
        with writing(out / EVENTS_NAME):
            # An absolute path, or one that begins like a URL would be taken for one.
            events = SummaryWriter(
                str((out / EVENTS_NAME).absolute()), purge_step=progress.steps + 1
            )
        self._events = held.enter_context(events)
        seed = settings.seed + (progress.steps << 32)  # a resumed run gets new courses
        self._method.start(progress.level, seed)
        held.callback(self._method.close)

    def complete(self) -> int:
        """Train to the end, and return the exit status. Raises `_Stopped`."""
        progress = self._progress
        if self._earlier:
            self.best = self._judge(self._earlier)
        if self._initial != "scratch" and not progress.history:
            self._review()  # so that fine-tuning never hands out worse than it began with
        with Bar(transient=True, refresh_per_second=1) as bar:
            task = bar.add_task("Training", total=1.0)
            while (done := self._share_done()) < 1.0:
                self._heed_signals()
                bar.update(task, completed=done)
                self._step()
        self._heed_signals()
        moved_away = self.best is None and any(judged.promoted for judged in progress.history)
        if moved_away or not progress.history or progress.history[-1].steps < progress.steps:
            self._review()
        return conclude(self.best, self._settings.out)

    def suspend(self) -> int:
        self._save()
        print(f"Stopped at {self._progress.steps:,} steps. The same command goes on from there.")
        return INTERRUPTED

    def _heed_signals(self) -> None:
        if self._asked:
            raise _Stopped

    def _share_done(self) -> float:
        settings, progress = self._settings, self._progress
        progress.minutes = (time.process_time() - self._started_s) / 60
        if settings.steps:
            return progress.steps / settings.steps
        return progress.minutes / settings.minutes

    def _step(self) -> None:
        before = self._progress.steps
        self._progress.steps += self._method.step()
        self._progress.level, steps = self._method.level, self._progress.steps
        if steps % _LOGGED_EVERY < steps - before:
            for name, value in self._method.means().items():
                self._events.add_scalar(f"exploring/{name}", value, steps)
        early = any(before < _FIRST_JUDGED * 4**k <= steps for k in range(4))
        if early or steps % _JUDGED_EVERY < steps - before:
            self._review()
        elif steps % _SAVED_EVERY < steps - before:
            self._save()

    def _judge(self, network: Network) -> Verdict:
        robot, courses = self._settings.robot, self._settings.courses
        return judge(driver_of(network), robot, courses, before_course=self._heed_signals)

    def _review(self) -> None:
        """Judge the policy as it would be shipped, and keep it if it is the best so far."""
        settings, progress = self._settings, self._progress
        robot = settings.robot and Path(settings.robot).name
        made = {**progress.recipe, "robot": robot, "steps": progress.steps}
        model = self._method.policy(self._limits, made)
        verdict = self._judge(Network(model))
        if promoted := verdict.beats(self.best):
            replace_file(settings.out / POLICY_NAME, model)
            self.best = verdict
        when = progress.model_dump(include={"steps", "minutes", "level"})
        progress.history.append(Judged(**verdict.model_dump(), **when, promoted=promoted))
        for name, value in verdict:
            self._events.add_scalar(f"unseen/{name}", value, progress.steps)
        self._save()
        when_text = f"{progress.minutes:5.1f} min {progress.steps:>10,} steps"
        print(f"{when_text}: {in_words(verdict)}{'; kept' * promoted}", flush=True)

    def _save(self) -> None:
        settings, history = self._settings, [j.model_dump() for j in self._progress.history]
        checkpoint.save(settings.out / CHECKPOINT_NAME, self._method, self._progress)
        page = render_curves(history, self._shown.model_dump(mode="json"))
        replace_file(settings.out / REPORT_NAME, page)
        self._events.flush()


def in_words(verdict: Verdict) -> str:
    return (
        f"arrived {verdict.arrived:.1%}, contact {verdict.contact:.1%}, "
        f"pace {verdict.pace:.3f}, reward {verdict.reward:.2f}"
    )


@contextlib.contextmanager
def alone_in(out: Path) -> Iterator[None]:
    folder = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal(out, "another run is training here; choose another --out") from None
        yield
    finally:
        os.close(folder)
