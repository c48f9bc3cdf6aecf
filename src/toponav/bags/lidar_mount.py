"""Where a bag's lidar is: as given, by the bag's transforms, or else by its motion."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from toponav.bags.inputs import Inputs
from toponav.bags.reader import Bag
from toponav.errors import InputError
from toponav.files import refusal
from toponav.geometry import Pose
from toponav.localisation.matching import is_near
from toponav.localisation.mounting import CENTRED, MountStudy
from toponav.messages import Message, Mount
from toponav.robot import load_robot
from toponav.sensing.transforms import MAX_OFFSET_M, BadMount, TransformTree, describe
from toponav.settings import ReplaySettings

_TRANSFORMS_AT_A_TIME = 500
_CHECKED_READINGS = 30_000  # at most, where the mount is only being checked


class Found(NamedTuple):
    mount: Mount
    note: str
    is_sure: bool


def find_mount(
    bag: Bag,
    inputs: Inputs,
    frames: tuple[str, str],
    readings: Iterable[Message],
    settings: ReplaySettings,
) -> Found:
    """`frames` are the base's and the lidar's."""
    if settings.mount:
        if math.hypot(*settings.mount[:2]) > MAX_OFFSET_M:
            raise InputError(f"--mount is in metres, and at most {MAX_OFFSET_M:g} m from the base")
        return Found(Mount(0.0, Pose(*settings.mount), settings.upside_down), "", True)
    if settings.upside_down:
        raise InputError("--upside-down needs --mount=X,Y,YAW")
    try:
        declared = _declared(bag, inputs, frames)
    except BadMount as problem:
        raise refusal(
            bag.path, f"{problem}; give --mount=X,Y,YAW, or another --scan-topic"
        ) from None
    study = MountStudy(load_robot(settings.robot).body)
    for reading in itertools.islice(readings, _CHECKED_READINGS if declared else None):
        study.take(reading)
        if study.has_enough:
            break
    if frames[0] == frames[1]:
        return _in_base_frame(study, frames[0])
    if declared:
        return _checked(declared, study)
    lidar = frames[1] or "(unnamed)"
    lead = f"the bag has no transform from {frames[0]} to the lidar's frame {lidar}"
    return _estimated(study, lead)


def _declared(bag: Bag, inputs: Inputs, frames: tuple[str, str]) -> list[Mount]:
    """Return the mount by the static transforms, and then by the others if that is different."""
    tree = TransformTree()
    for entry in bag.messages(inputs.static_transforms):
        tree.add(entry.message)
    static = moving = tree.mount(*frames)
    entries = bag.messages(inputs.moving_transforms)
    while batch := list(itertools.islice(entries, _TRANSFORMS_AT_A_TIME)):
        for entry in batch:
            tree.add(entry.message)
        if (moving := tree.mount(*frames)) or static:
            break
    if static and moving and _alike(static, moving):
        return [static]
    return [mount for mount in (static, moving) if mount]


def _alike(a: Mount, b: Mount) -> bool:
    near = is_near(a.base_from_lidar, b.base_from_lidar, 0.005, 0.005)
    return near and a.upside_down == b.upside_down


def _checked(declared: list[Mount], study: MountStudy) -> Found:
    mount, *others = sorted(declared, key=study.misfit)
    estimate = study.estimate(mount)
    if estimate.contradicts(mount):
        note = (
            f"the bag puts the lidar at {describe(mount)}, but by its motion it is at "
            f"{describe(estimate.mount)}. The map may be wrong; try {_as_options(estimate.mount)}"
        )
        return Found(mount, note, False)
    if others:
        note = (
            f"the static and moving transforms disagree on the lidar; using {describe(mount)}, "
            f"which fits the motion no worse than {describe(others[0])}"
        )
        return Found(mount, note, True)
    return Found(mount, "", True)


def _estimated(study: MountStudy, lead: str) -> Found:
    mount, unknown = (estimate := study.estimate()).mount, estimate.unknown
    where = describe(mount) + ", upright" * (not mount.upside_down)
    if not unknown:
        return Found(mount, f"{lead}; by its motion the lidar is at {where}", True)
    note = (
        f"{lead}, and its motion does not show {unknown}; assuming {where}. "
        "Give --mount=X,Y,YAW to settle it, with --upside-down if so"
    )
    return Found(mount, note, False)


def _in_base_frame(study: MountStudy, frame: str) -> Found:
    """That may be true, or a way to do without a transform."""
    lead, estimate = f"the scans are in the base's own frame {frame}", study.estimate()
    if estimate.contradicts(CENTRED):
        return _estimated(study, f"{lead}, which does not fit")
    verdict = "does not contradict that" if estimate.unknown else "agrees"
    note = f"{lead}, so the lidar is taken to be upright and to face forward; its motion {verdict}"
    return Found(CENTRED, note, True)


def _as_options(mount: Mount) -> str:
    pose = ",".join(f"{value:.3f}" for value in mount.base_from_lidar)
    return f"--mount={pose}{' --upside-down' * mount.upside_down}"
