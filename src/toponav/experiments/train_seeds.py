"""`toponav train --seeds N`: a run for each seed, and the best of their policies."""

from __future__ import annotations

import signal

from toponav.control.policy_file import MAX_POLICY_BYTES, policy_path
from toponav.experiments import train
from toponav.experiments.judge import Verdict
from toponav.experiments.seeds import each_seed
from toponav.files import check_file, refusal
from toponav.report.output import REPORT_NAME, prepare_folder, replace_file
from toponav.report.seeds import folder_name, write_seeds
from toponav.robot import load_robot
from toponav.settings import TrainSeeds, TrainSettings, narrowed


def train_seeds(settings: TrainSeeds) -> int:
    """Return the exit status as `train` does. Every seed is judged on the same courses."""
    one, out = narrowed(settings, TrainSettings), settings.out
    if settings.cluster:  # a job reserves no GPU
        one = one.model_copy(update={"device": "cpu"})
    if settings.robot:
        load_robot(settings.robot)
    if settings.initial and settings.initial != "scratch":
        check_file(policy_path(settings.initial), "policy", MAX_POLICY_BYTES)
    if (out / train.CHECKPOINT_NAME).exists():
        raise refusal(out, "this folder holds a run of one seed; choose another --out")
    prepare_folder(out, (train.POLICY_NAME, REPORT_NAME))
    verdicts: dict[int, Verdict | None] = {}
    with train.alone_in(out):
        print(f"Training {settings.seeds} seeds in {out}", flush=True)
        try:
            resumed = (train.CHECKPOINT_NAME, train.POLICY_NAME)
            for seed, verdict in each_seed(_train, one, settings, resumed):
                verdicts[seed] = verdict
                words = train.in_words(verdict) if verdict else "no policy drives well enough"
                print(f"seed {seed}: {words}", flush=True)
        except KeyboardInterrupt:
            print(f"Stopped with {len(verdicts)} seeds done. The same command goes on from there.")
            return train.INTERRUPTED
        finally:
            best = _keep_best(settings, verdicts) if verdicts else None
    return train.conclude(best, out)


def _train(settings: TrainSettings, shown: TrainSettings) -> Verdict | None:
    status, verdict = train.train_one(settings, shown)
    if status == train.INTERRUPTED:  # the checkpoint is saved, and the seed is not done
        signal.raise_signal(signal.SIGTERM)
    return verdict if status == 0 else None


def _keep_best(settings: TrainSeeds, verdicts: dict[int, Verdict | None]) -> Verdict | None:
    out, good = settings.out, {seed: v for seed, v in sorted(verdicts.items()) if v}
    best = max(good, key=lambda seed: good[seed].reward, default=None)
    if best is not None:
        policy = out / folder_name(best) / train.POLICY_NAME
        replace_file(out / train.POLICY_NAME, policy.read_bytes())
    none = dict.fromkeys(Verdict.model_fields)
    rows = {seed: v.model_dump() if v else none for seed, v in verdicts.items()}
    write_seeds(out, settings.robot or "Any robot", "train", settings, rows, best_seed=best)
    return None if best is None else good[best]
