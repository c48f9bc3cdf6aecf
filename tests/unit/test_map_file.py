from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from toponav.errors import InputError
from toponav.mapping.map_file import load_map

MAPS = Path(__file__).resolve().parents[3] / "shared" / "data" / "maps"
HEADER = {
    "resolution": 0.5,
    "origin": [1.0, 2.0, 0.0],
    "negate": 0,
    "free_thresh": 0.196,
    "occupied_thresh": 0.65,
}


def grey(*rows):
    return Image.fromarray(np.array(rows, dtype=np.uint8))


@pytest.fixture
def load(tmp_path):
    def load(picture, name="étage 1.png", **changes):
        if isinstance(picture, bytes):
            (tmp_path / name).write_bytes(picture)
        else:
            picture.save(tmp_path / name)
        header = {"image": name, **HEADER, **changes}
        text = yaml.safe_dump({key: value for key, value in header.items() if value is not None})
        (tmp_path / "map.yaml").write_text(text)
        return load_map(tmp_path / "map.yaml")

    return load


def test_the_bottom_row_of_the_image_is_row_zero(load):
    grid = load(grey([0, 0, 0], [254, 0, 0]), saved_by="another tool")
    assert grid.free.tolist() == [[True, False, False], [False, False, False]]
    assert (grid.resolution_m, grid.map_from_grid) == (0.5, (1.0, 2.0, 0.0))


@pytest.mark.parametrize(
    ("changes", "free"),
    [
        ({}, [0, 0, 0, 0, 0, 1, 1]),
        ({"mode": "Scale"}, [0, 0, 0, 0, 0, 1, 1]),
        ({"negate": 1}, [1, 1, 0, 0, 0, 0, 0]),
        ({"negate": True, "free_thresh": 0.25}, [1, 1, 0, 0, 0, 0, 0]),
        ({"mode": "raw"}, [1, 0, 0, 0, 0, 0, 0]),
        ({"mode": "raw", "negate": 1}, [1, 0, 0, 0, 0, 0, 0]),
        ({"free_thresh": 0.0}, [0, 0, 0, 0, 0, 0, 1]),
    ],
)
def test_modes_and_negate(load, changes, free):
    assert load(grey([0, 20, 50, 100, 205, 230, 255]), **changes).free[0].tolist() == free


@pytest.mark.parametrize("form", ["L", "LA", "RGB", "RGBA", "P", "png16", "pgm", "pgm16", "ascii"])
def test_every_image_form_gives_the_same_cells(load, form):
    if form == "ascii":
        pytest.importorskip("PIL", minversion="9.2")
    pixels = np.random.default_rng(0).integers(256, size=(20, 30)).astype(np.uint8)
    deep = pixels.astype(np.uint16) * 257
    pgms = {
        "pgm": b"P5\n# CREATOR: a saver\n30 20\n255\n" + pixels.tobytes(),
        "pgm16": b"P5 30 20 65535\n" + deep.astype(">u2").tobytes(),
        "ascii": b"P2 30 20 255\n" + " ".join(map(str, pixels.ravel())).encode() + b"\n",
    }
    if form in pgms:
        grid = load(pgms[form], "a.pgm")
    else:
        grid = load(Image.fromarray(deep) if form == "png16" else grey(*pixels).convert(form))
    assert np.array_equal(grid.free, pixels[::-1] > 207)


@pytest.mark.parametrize("mode", ["trinary", "scale"])
def test_pixels_that_are_not_opaque_are_unknown(load, mode):
    image = grey([(255, 255, 255, alpha) for alpha in (255, 254, 0)])
    assert load(image, mode=mode).free.tolist() == [[True, False, False]]


@pytest.mark.parametrize("unknown", [203, 204, 205, 206])
def test_unknown_grey_is_never_free_and_warns_once(load, caplog, unknown):
    grid = load(grey([254, unknown, 254], [254, 0, 254]), free_thresh=0.25)
    assert grid.free.tolist() == [[True, False, True]] * 2
    (warning,) = caplog.messages
    assert "free_thresh 0.25" in warning and "unknown" in warning


def test_sound_thresholds_and_maps_without_grey_give_no_warning(load, caplog):
    load(grey([0, 205, 206] + [254] * 200))
    load(grey([0, 254]), free_thresh=0.25)
    assert not caplog.messages


def test_origin_yaw_turns_the_grid_about_its_corner(load):
    grid = load(grey([254, 254]), origin=[1, 2, 1.56])
    along = grid.map_from_grid.apply(np.array([[1.0, 0.0]]))[0]
    assert along == pytest.approx((1 + np.cos(1.56), 2 + np.sin(1.56)))


@pytest.mark.parametrize(
    ("picture", "changes", "cause"),
    [
        (None, {"image": "absent.pgm"}, "absent.pgm: the map image file does not exist"),
        (None, {"image": "absent.pgm"}, ".yaml: image: "),
        (None, {"resolution": None}, "resolution: is missing"),
        (None, {"resolution": 0}, "resolution: should be greater"),
        (None, {"origin": [0, 0]}, r"origin\[2\]: is missing"),
        (None, {"mode": "binary"}, "mode: should be 'trinary', 'scale' or 'raw'"),
        (None, {"negate": 2}, "negate: should be a valid boolean"),
        (None, {"free_thresh": 0.9}, "swapped"),
        (None, {"negate": 1}, "no free cell"),
        (b"", {}, "image file is empty"),
        (b"hello", {}, "not a binary PGM"),
        (b"P5 10 10 255\nabc", {}, "cut short"),
        (b"P5 7000 7000 255\n", {}, "too large.*7000 x 7000"),
        (b"P5 10000 10000 255\n", {}, "too large"),
        (b"P5 900000 900000 255\n", {}, "too large"),
        (b"P5 2000 10 255\n", {"resolution": 5}, "10000 m across"),
    ],
)
def test_bad_maps_name_the_cause(load, picture, changes, cause):
    with pytest.raises(InputError, match=cause):
        load(grey([254]) if picture is None else picture, **changes)


@pytest.mark.parametrize("name", ["a.png", "a.pgm"])
def test_an_image_cut_anywhere_is_refused_or_whole(load, tmp_path, name):
    whole = load(grey(*np.random.default_rng(0).integers(256, size=(8, 8))), name)
    content = (tmp_path / name).read_bytes()
    for length in range(len(content)):
        try:
            assert np.array_equal(load(content[:length], name).free, whole.free)
        except InputError as error:
            assert name in str(error)


@pytest.mark.skipif(not MAPS.is_dir(), reason="the public maps are not beside the repository")
def test_public_maps_load_and_only_the_depot_warns(caplog):
    grids = {path.parent.name: load_map(path) for path in MAPS.glob("*/*.yaml")}
    assert grids["izs_campus"].free.shape == (1332, 1668)
    assert grids["nav2_depot"].free.sum() == 170_587
    assert grids["mit_stata_basement"].map_from_grid.yaw == 3.14
    (warning,) = caplog.messages
    assert "depot" in warning
