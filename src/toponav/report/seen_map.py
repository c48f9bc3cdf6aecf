"""A site's free space as a map_server map."""

from __future__ import annotations

import base64
import io
import math

import numpy as np
import yaml
from PIL import Image, ImageColor
from scipy import ndimage

from toponav.geometry import Array, Pose
from toponav.mapping import evidence
from toponav.mapping.map_file import MAX_CELLS, SAVED_UNKNOWN_GREY, GridMap
from toponav.mapping.site import Site

UNKNOWN, FREE, OCCUPIED = 0, 1, 2
_GREYS = np.array((SAVED_UNKNOWN_GREY, 254, 0), np.uint8)
COLOURS = ("#e9edf2", "#ffffff", "#334155")
_FREE_THRESH = 0.196  # the unknown grey is 0.19608, so map_saver's 0.25 would make it free


def seen_map(site: Site) -> GridMap:
    """Return what is known to be free or occupied, cut to size."""
    state, field = site.grid.state, site.grid.field
    occupied = seen = state >= evidence.FAINT
    cell_m, map_from_grid = field.cell_m, Pose(field.x_m, field.y_m)
    if site.prior:
        given = _resampled(site.prior, map_from_grid, cell_m, state.shape)
        occupied = occupied & ~_only_assumed_solid(site, site.prior, given, map_from_grid)
        seen = occupied & ~ndimage.maximum_filter(given == OCCUPIED, 3)
    occupied = occupied | _pinholes(seen) | _pinholes(seen.T).T
    free = (state == evidence.FREE) & ~occupied
    known = (free | occupied).view(np.uint8)
    rows, columns = (ndimage.find_objects(known) if known.any() else [np.s_[0:0, 0:0]])[0]
    free, occupied = free[rows, columns], occupied[rows, columns]
    map_from_grid @= Pose(columns.start * cell_m, rows.start * cell_m)
    if free.size > MAX_CELLS:  # or it could not be read back
        free, occupied, cell_m = ~_any_of_four(~free, True), _any_of_four(occupied), 2 * cell_m
    return GridMap(free, cell_m, map_from_grid, occupied)


def kinds(floor: GridMap) -> Array:
    """Return UNKNOWN, FREE or OCCUPIED for each cell."""
    return np.asarray(floor.free * np.uint8(FREE) + floor.walls * np.uint8(OCCUPIED))


def free_m2(floor: GridMap) -> float:
    return int(np.count_nonzero(floor.free)) * floor.resolution_m**2


def picture_url(cells: Image.Image, *more_colours: str) -> str:
    """Return an image of `kinds` as a page shows it. Higher numbers take `more_colours`."""
    image, png = cells.transpose(Image.Transpose.FLIP_TOP_BOTTOM), io.BytesIO()
    image.putpalette([v for colour in COLOURS + more_colours for v in ImageColor.getrgb(colour)])
    image.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def map_files(floor: GridMap, stem: str) -> dict[str, bytes]:
    """Return the image and the YAML by file name."""
    image = io.BytesIO()
    Image.fromarray(_GREYS[kinds(floor)[::-1]]).save(image, "PPM")
    header = {
        "image": f"{stem}.pgm",
        "mode": "trinary",
        "resolution": round(floor.resolution_m, 6),
        "origin": [round(float(value), 6) for value in floor.map_from_grid],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": _FREE_THRESH,
    }
    text = yaml.safe_dump(header, sort_keys=False, default_flow_style=None)
    return {f"{stem}.pgm": image.getvalue(), f"{stem}.yaml": text.encode()}


def _pinholes(walls: Array) -> Array:
    """Return gaps of one cell along rows. The mapper passes over a hit close to a known one."""
    padded = np.pad(walls, 1)
    above_or_below = padded[:-2] | padded[2:]
    goes_on = padded[1:-1, 2:] | above_or_below[:, 2:]
    return np.asarray(padded[1:-1, :-2] & goes_on & ~above_or_below[:, 1:-1])


def _resampled(prior: GridMap, map_from_grid: Pose, cell_m: float, shape: tuple[int, ...]) -> Array:
    """Return the prior map's kind of cell at the middle of each of a grid's cells."""
    prior_from_grid = prior.map_from_grid.inverse() @ map_from_grid
    cos, sin = math.cos(prior_from_grid.yaw), math.sin(prior_from_grid.yaw)
    first_m = prior_from_grid.apply(np.full((1, 2), cell_m / 2))[0]
    given: Array = ndimage.affine_transform(
        kinds(prior),
        np.array(((cos, sin), (-sin, cos))) * cell_m / prior.resolution_m,
        first_m[::-1] / prior.resolution_m - 0.5,
        shape,
        order=0,
        mode="grid-constant",
        cval=UNKNOWN,
    )
    return given


def _only_assumed_solid(site: Site, prior: GridMap, given: Array, map_from_grid: Pose) -> Array:
    """The mapper takes all that a prior map leaves unknown as solid, and the rim of that too."""
    cell_m, shape = site.grid.field.cell_m, given.shape
    assumed: Array = ndimage.maximum_filter(given == UNKNOWN, 3) & (given != OCCUPIED)
    # Sampling misses walls that are thinner than a cell.
    faces = np.argwhere(prior.walls & ndimage.maximum_filter(prior.free, 3))[:, ::-1] + 0.5
    surfaces = [prior.map_from_grid.apply(faces * prior.resolution_m), *_hits(site)]
    cells = np.floor(map_from_grid.inverse().apply(np.vstack(surfaces)) / cell_m).astype(int)
    columns, rows = cells[((cells >= 0) & (cells < shape[::-1])).all(axis=1)].T
    assumed[rows, columns] = False
    return assumed


def _hits(site: Site) -> list[Array]:
    """Return where each keyframe's beams ended on something, in the site's frame."""
    points = []
    for view, pose in zip(site.views, site.poses.tolist(), strict=True):
        sweep = view.sweep
        beams = np.flatnonzero((sweep.hit > 0) & (sweep.free_m < evidence.SIGHT_M))
        ends = sweep.free_m[beams] * np.exp(1j * beams * sweep.step_rad)
        site_from_fan = Pose(*pose) @ view.keyframe_from_base @ sweep.base_from_fan
        points.append(site_from_fan.apply(np.column_stack((ends.real, ends.imag))))
    return points


def _any_of_four(cells: Array, beyond: bool = False) -> Array:
    even = np.pad(cells, [(0, side % 2) for side in cells.shape], constant_values=beyond)
    return np.asarray(even.reshape(len(even) // 2, 2, -1, 2).any(axis=(1, 3)))
