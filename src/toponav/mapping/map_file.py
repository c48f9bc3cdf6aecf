"""Reading map_server maps: a YAML file that names a PGM or PNG image."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image, UnidentifiedImageError
from pydantic import ConfigDict, Field, model_validator

from toponav.errors import InputError
from toponav.files import Model, check_file, read_yaml, refusal, validate
from toponav.geometry import Array, Pose, wrap

MAX_CELLS = 40_000_000
MAX_SIDE_M = 5_000.0
MAX_IMAGE_BYTES = 250_000_000
RESOLUTIONS_M = (0.001, 10.0)
SAVED_UNKNOWN_GREY = 205
# Image editors and rotation shift that grey by a few levels.
UNKNOWN_GREYS = (202, 207)
_OCCUPANCY = (255 - np.arange(256)) / 255  # of each lightness

# Room for UTM coordinates.
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class GridMap:
    """Which cells are known to be free."""

    free: Array  # bool [row, col]; row 0 is at the origin, so y grows with the row
    resolution_m: float
    map_from_grid: Pose  # the bottom-left corner of cell [0, 0]
    occupied: Array | None = None  # like `free`; the cells in neither are unknown

    @property
    def walls(self) -> Array:
        return ~self.free if self.occupied is None else self.occupied


class _Header(Model):
    # Other tools add keys of their own, and map_server passes over them.
    model_config = ConfigDict(extra="ignore")

    image: str = Field(min_length=1)
    resolution: float = Field(ge=RESOLUTIONS_M[0], le=RESOLUTIONS_M[1])
    origin: tuple[Coordinate, Coordinate, Coordinate]
    negate: bool
    free_thresh: float = Field(ge=0.0, le=1.0)
    occupied_thresh: float = Field(ge=0.0, le=1.0)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @model_validator(mode="after")
    def _check_order(self) -> _Header:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh is above occupied_thresh; are they swapped?")
        return self

    @property
    def map_from_grid(self) -> Pose:
        x, y, yaw = self.origin
        return Pose(x, y, wrap(yaw))


def load_map(path: Path) -> GridMap:
    """Read a map_server YAML file and its image."""
    return map_from_yaml(read_yaml(path, "map"), path)


def map_from_yaml(data: Mapping[str, Any], path: Path) -> GridMap:
    """Finish reading the map at `path`, whose YAML has been parsed into `data`."""
    header = validate(_Header, data, str(path))
    grey, opaque = _image_of(header, path)
    free = _free_cells(grey, opaque, header, path)
    if not free.any():
        raise refusal(path, "the map has no free cell; check negate, mode and free_thresh")
    occupied = _occupied_cells(grey, opaque, header)[::-1].copy()
    return GridMap(free[::-1].copy(), header.resolution, header.map_from_grid, occupied)


def load_occupied(path: Path, what: str) -> tuple[Array, float, Pose]:
    """Return a map's occupied cells, their size and their origin."""
    header = validate(_Header, read_yaml(path, what), str(path))
    occupied = _occupied_cells(*_image_of(header, path), header)
    if not occupied.any():
        _log.warning("%s: the %s has no occupied cell; check negate and mode", path, what)
    return occupied[::-1], header.resolution, header.map_from_grid


def _occupied_cells(grey: Array, opaque: Array, header: _Header) -> Array:
    """Return the cells that map_server would publish as 100."""
    if header.mode == "raw":
        return np.asarray(opaque & (grey == 100))
    lightness = 255 - grey if header.negate else grey
    return np.asarray(opaque & (header.occupied_thresh <= _OCCUPANCY)[lightness])


def _free_cells(grey: Array, opaque: Array, header: _Header, path: Path) -> Array:
    """Return the cells that map_server would publish as 0, less those in the unknown grey."""
    if header.mode == "raw":
        return np.asarray(opaque & (grey == 0))
    lightness = 255 - grey if header.negate else grey
    free_shades = (header.free_thresh >= _OCCUPANCY) & (header.occupied_thresh > _OCCUPANCY)
    free = free_shades[lightness] & opaque
    unknown = (lightness >= UNKNOWN_GREYS[0]) & (lightness <= UNKNOWN_GREYS[1])
    count = np.count_nonzero(free & unknown)
    # Under the usual threshold, a few lighter pixels along blurred edges are no cause for alarm.
    if count and (free_shades[SAVED_UNKNOWN_GREY] or count > 0.01 * free.size):
        _log.warning(
            "%s: free_thresh %g would make %d cells of unknown grey free; they stay unknown",
            path,
            header.free_thresh,
            count,
        )
    return np.asarray(free & ~unknown)


def image_path(path: Path, image: str) -> Path:
    """Return where the `image` is that the YAML file at `path` names."""
    return path.parent / os.path.expanduser(image)


def _image_of(header: _Header, path: Path) -> tuple[Array, Array]:
    try:
        return _read_image(image_path(path, header.image), header.resolution)
    except InputError as error:
        raise refusal(path, f"image: {error}") from None


def _read_image(path: Path, resolution_m: float) -> tuple[Array, Array]:
    """Return each pixel's grey (uint8) and whether it is opaque, top row first."""
    check_file(path, "map image", MAX_IMAGE_BYTES)
    too_large = f"the map image is too large: the limit is {MAX_CELLS:,} pixels"
    try:
        with warnings.catch_warnings():
            # Our own limit, just below, is the lower one.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(path, formats=("PPM", "PNG", "BMP", "JPEG"))
        with image:
            if image.width * image.height > MAX_CELLS:
                raise refusal(path, f"{too_large}, and it has {image.width} x {image.height}")
            if (side_m := max(image.size) * resolution_m) > MAX_SIDE_M:
                sizes = f"{side_m:g} m across at resolution {resolution_m:g}"
                raise refusal(path, f"the map is too large: {sizes}; the limit is {MAX_SIDE_M:g} m")
            image.load()  # old numpy would swallow a decoding error
            return _grey_and_opaque(image)
    except Image.DecompressionBombError:
        raise refusal(path, too_large) from None
    except UnidentifiedImageError:
        raise refusal(path, "the map image is not a binary PGM, PNG, BMP or JPEG file") from None
    except PermissionError as error:
        raise refusal(path, f"the map image cannot be read: {error.strerror}") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise refusal(path, f"the map image is cut short or damaged ({error})") from None


def _grey_and_opaque(image: Image.Image) -> tuple[Array, Array]:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16 bits to 8 instead of scaling them.
        deep = np.asarray(image).astype(np.int32)
        return ((deep + 128) // 257).astype(np.uint8), deep != image.info.get("transparency", -1)
    if image.mode == "L" and "transparency" not in image.info:
        grey = np.asarray(image)
        return grey, np.ones(grey.shape, dtype=bool)
    rgba = np.asarray(image.convert("RGBA"))
    total = rgba[..., 0].astype(np.uint16) + rgba[..., 1] + rgba[..., 2]
    return ((total + 1) // 3).astype(np.uint8), rgba[..., 3] == 255
