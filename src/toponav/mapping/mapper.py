"""The mapper stage: places the robot in the map frame, grows the site, and keeps its memory."""

from __future__ import annotations

import functools
import logging
import math
from typing import ClassVar

import numpy as np

from toponav import messages as m
from toponav.geometry import Array, Pose, wrap
from toponav.localisation.surfaces import of_sweep
from toponav.mapping import experience
from toponav.mapping.atlas import Atlas
from toponav.mapping.grid import SiteTooLarge
from toponav.mapping.keeper import Keeper
from toponav.mapping.keepout import load_keepout
from toponav.mapping.map_file import GridMap
from toponav.mapping.part import Part
from toponav.mapping.site import Site
from toponav.mapping.view import update_of
from toponav.robot import Body
from toponav.sensing.passers import Passers
from toponav.settings import Settings

_LOOK_EVERY_M, _LOOK_EVERY_RAD, _LOOK_EVERY_S = 0.2, 0.5, 0.6
_MAX_STEP_M = 3.0  # between looks; more is a jump of odometry
_CORRECTION_TIMEOUT_S = 5.0
_NO_TILES = np.empty(0, np.int64)
_log = logging.getLogger(__name__)


class Mapper:
    INPUTS: ClassVar[tuple[type[m.Message], ...]] = (
        m.Sweep,
        m.Experience,
        m.MapRequest,
        m.Report,
        m.InitialPose,
        m.Correction,
        m.KeepOut,
        m.ServedMap,
    )

    def __init__(self, body: Body, settings: Settings, prior: GridMap | None) -> None:
        self._keepout = load_keepout(settings.keepout) if settings.keepout else None
        self._served: m.ServedMap | None = None
        self._part_on = part_on = functools.partial(Part, body, settings.node_spacing_m)
        self.atlas = Atlas([], lambda: part_on(None), settings.start and Pose(*settings.start))
        self._keeper = settings.memory and Keeper(settings.memory, self.atlas, part_on, prior, body)
        if not self.atlas.parts:
            self.atlas.parts.append(part_on(prior))
            self.site.draw()
        self._masked: tuple[Site, m.KeepOut | None] = (self.atlas.parts[0].site, None)
        self._sweep: m.Sweep | None = None
        self._looked_at: m.Sweep | None = None
        self._passers = Passers()
        self._lessons: list[m.Experience | m.Report] = []
        self._too_large = ""
        self._send_whole = True
        self._sent_hazards: Array = np.empty(0)
        self._version = self._sent_nodes = 0
        self.save_every_s, self._saved_s = 2.0, -math.inf
        self._corrected_s: float | None = None
        self._passable_m, self._least_rate = body.passable_m, settings.learning_rate
        # Whatever was seen before a restart was seen on another visit.
        self._driven_m = 2 * experience.VISIT_M + max(
            experience.latest_m(part.site.graph.edges) for part in self.atlas.parts
        )

    @property
    def site(self) -> Site:
        return self.atlas.part.site

    def take(self, message: m.Message) -> None:
        match message:
            case m.Sweep():
                self._sweep = message
            case m.Experience() | m.Report(event="stalled" | "blocked"):
                self._lessons.append(message)
            case m.MapRequest():
                self._send_whole = True
            case m.InitialPose(map_from_base=pose) if math.isfinite(sum(pose)):
                self.atlas.told = pose
            case m.Correction(map_from_odom=pose) if math.isfinite(sum(pose)):
                self.atlas.external, self._corrected_s = pose, None
            case m.KeepOut():
                self._keepout = message
            case m.ServedMap():
                self._served = message

    def step(self, now_s: float) -> list[m.Message]:
        sweep, self._sweep = self._sweep, None
        if sweep is None:
            return []
        atlas, out, news = self.atlas, list[m.Message](), self._is_news(sweep)
        self._corrected_s = now_s if self._corrected_s is None else self._corrected_s
        if abs(now_s - self._corrected_s) > _CORRECTION_TIMEOUT_S:
            atlas.external = None  # the other localiser has gone, and ours carries on from there
        if news or self._lessons or self._send_whole:
            self._take_lessons()
            out = self._share_changes(now_s, self._look(sweep) if news else _NO_TILES)
        if self._keeper and abs(now_s - self._saved_s) >= self.save_every_s:
            self._saved_s = now_s
            self._keeper.save()
        map_from_odom, lost = (
            atlas.external or atlas.map_from_odom or Pose(),
            atlas.lost or self._too_large,
        )
        pose = map_from_odom @ sweep.odom_from_base
        state = (self._version, lost, atlas.frame, self._driven_m, self._passers.about)
        return [*out, m.Location(sweep.stamp_s, map_from_odom, pose, *state)]

    def close(self) -> None:
        if self._keeper:
            self._take_lessons()
            self._share_changes(0.0, _NO_TILES)
            self._keeper.save()
            self._keeper.close()

    def _is_news(self, sweep: m.Sweep) -> bool:
        last = self._looked_at
        return (
            last is None
            or abs(sweep.stamp_s - last.stamp_s) >= _LOOK_EVERY_S - 1e-3
            or sweep.odom_from_base.distance_m(last.odom_from_base) >= _LOOK_EVERY_M
            or abs(wrap(sweep.odom_from_base.yaw - last.odom_from_base.yaw)) >= _LOOK_EVERY_RAD
        )

    def _take_lessons(self) -> None:
        lessons, self._lessons = self._lessons, []
        if self.atlas.lost or not self.site.views:
            return
        net, driven_m, rate = self.site.graph.net, self._driven_m, self._least_rate
        for lesson in lessons:
            match lesson:
                case m.Report(event="stalled", x_map_m=x_m, y_map_m=y_m):
                    self.site.add_hazard(x_m, y_m, self.atlas.part.tracker.anchor)
                case m.Report(x_map_m=x_m, y_map_m=y_m):
                    experience.add_refusal(net, x_m, y_m, self._passable_m, driven_m)
                case m.Experience() if rate and lesson.frame == self.atlas.frame:
                    experience.add_stretch(net, lesson.ends_map, lesson.slowness, driven_m, rate)

    def _watch_edges(self, sweep: m.Sweep, before: m.Sweep, pose: Pose) -> None:
        """Advance the site's clock, and note which edges are open and which shut."""
        self._driven_m += min(sweep.odom_from_base.distance_m(before.odom_from_base), _MAX_STEP_M)
        elapsed_s = min(max(sweep.stamp_s - before.stamp_s, 0.05), 2 * _LOOK_EVERY_S)
        beams = ((pose @ sweep.base_from_fan)[:], sweep.step_rad, sweep.free_m, sweep.hit)
        net = self.site.graph.net
        experience.add_sightings(net, *beams, self._passable_m, self._driven_m, elapsed_s)

    def _look(self, sweep: m.Sweep) -> Array:
        """Localise, and learn from the sweep unless lost. Returns the tiles that changed."""
        atlas, revision, changed = self.atlas, self.atlas.revision, _NO_TILES
        before = self._looked_at or sweep
        sweep, landmarks = self._passers.remove(sweep)
        atlas.busy = self._passers.about
        self._looked_at, self._too_large, redrawn = sweep, "", False
        try:
            self._adopt_served_map()
            view_rad = sweep.step_rad * len(sweep.free_m)
            if pose := atlas.look(of_sweep(landmarks), sweep.odom_from_base, view_rad):
                if atlas.busy:
                    self.site.expect_people()
                changed = atlas.part.add_sweep(sweep, pose)
                self._watch_edges(sweep, before, pose)
                if self._keeper and len(changed):
                    self._keeper.note_keyframe(atlas.part.tracker.anchor)
                redrawn = atlas.part.redraw_if_stale()
                atlas.join_parts(sweep.odom_from_base)
            main = atlas.parts[0].site  # a mask is in the map frame
            if self._keepout and (
                self._masked[0] is not main or self._masked[1] is not self._keepout
            ):
                main.set_keepout(self._keepout)
                self._masked, redrawn = (main, self._keepout), True
        except SiteTooLarge as error:
            self._too_large = str(error)
        if redrawn or revision != atlas.revision:
            self._send_whole = True
            if self._keeper:
                self._keeper.note_everything()
            return _NO_TILES
        return changed

    def _adopt_served_map(self) -> None:
        served, self._served = self._served, None
        if served is None or not (served.cells == 0).any():
            return
        free, known = served.cells == 0, self.atlas.parts[0].site.prior
        if known is None:
            prior = GridMap(free, served.resolution_m, served.map_from_grid, served.cells == 100)
            self.atlas.start_from(self._part_on(prior))
        elif known.free.shape != free.shape or (known.free & ~free).any():
            _log.warning("the served map is not the one that this site was learned on; ignored")

    def _share_changes(self, now_s: float, index: Array) -> list[m.Message]:
        graph, field, out = self.site.graph, self.site.grid.field, list[m.Message]()
        edge_ids = np.flatnonzero(graph.edges["changed"])
        graph.edges["changed"][edge_ids] = False
        if self._keeper:
            self._keeper.note(index, edge_ids)
        whole, self._send_whole, hazards = self._send_whole, False, self.site.hazards
        if (whole or hazards is not self._sent_hazards) and (
            len(hazards) or len(self._sent_hazards)
        ):
            self._sent_hazards = hazards
            out.append(m.Hazards(now_s, np.column_stack((hazards["x"], hazards["y"]))))
        if not (whole or len(index) or len(edge_ids)):
            return out
        changes = None if whole else (self._sent_nodes, edge_ids, index)
        self._sent_nodes = len(graph.nodes)
        self._version += 1
        update = update_of(graph, field, changes, now_s, self._version)
        return [*out, update]
