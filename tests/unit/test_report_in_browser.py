import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support import browser as browsers
from tests.support.stories import BODY, corridor, new_collector, sensed
from toponav import messages as m
from toponav.geometry import Pose
from toponav.mapping.map_file import GridMap
from toponav.report.packing import packed
from toponav.report.results import Results, write_results
from toponav.sim.world import World

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not browsers.CHROMIUM, reason="no chromium on PATH")

HTML = "</script><!--<img src=x onerror=\"document.body.id='mine'\"><b id='mine'>&amp;"
FLOOR = GridMap(np.ones((50, 140), bool), 0.1, Pose(-2.0, -2.5), np.zeros((50, 140), bool))
# The place on the plan, in metres, of the pixels of one colour on one of its canvases.
PAINTED = """([layer, rgb]) => {
  const canvas = document.querySelectorAll("#plan canvas")[layer], {width, height} = canvas;
  const {data} = canvas.getContext("2d").getImageData(0, 0, width, height), found = [];
  const [west, south, east, north] = packedRun.bounds;
  const scale = Math.min(width / (east - west), height / (north - south));
  for (let i = 0; i < width * height; i++) {
    if (data[4 * i + 3] < 255 || rgb?.some((level, k) => data[4 * i + k] !== level)) continue;
    found.push([
      (west + east) / 2 + (i % width + 0.5 - width / 2) / scale,
      (south + north) / 2 - (Math.floor(i / width) + 0.5 - height / 2) / scale,
    ]);
  }
  return found;
}"""
ROBOT, SCAN, STOPPED, GRAPH = (
    (2, (255, 255, 255)),
    (2, (225, 29, 72)),
    (2, (220, 38, 38)),
    (1, None),
)


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def results():
    story, track = corridor(HTML)
    told = {"notes": [HTML], "source": {HTML: HTML}, "floor": FLOOR, "track": track}
    return Results(HTML, {"scan_topic": HTML}, 0, story.trips(track), story, **told)


@pytest.fixture(scope="module")
def page(browser, results, tmp_path_factory):
    with browsers.opened(browser, write_results(results, tmp_path_factory.mktemp("out"))) as own:
        yield own


def slide(page, t_s):
    page.locator("#slider").fill(str(t_s))


def painted(page, what):
    return np.reshape(page.evaluate(PAINTED, what), (-1, 2))


def test_the_slider_moves_the_robot_and_its_scan(page):
    for t_s in (8, 30, 2):
        slide(page, t_s)
        assert page.inner_text("#pose") == f"{t_s / 4:.2f}, 0.00 m, 0.00 rad"
        robot = painted(page, ROBOT)
        assert robot[robot[:, 0] < 9].mean(axis=0) == pytest.approx((t_s / 4, 0), abs=0.04)
        assert np.hypot(*(painted(page, SCAN) - (t_s / 4, 0)).T) == pytest.approx(2, abs=0.06)
    assert page.inner_text("#speed") == "0.25 m/s"


def test_the_graph_and_its_values_are_as_they_stood(page):
    for t_s, reach_m in ((30, 10), (5, 3), (30, 10)):
        slide(page, t_s)
        assert painted(page, GRAPH)[:, 0].max() == pytest.approx(reach_m, abs=0.1)
    assert 10 < int(page.inner_text("#highest")[:-2]) * BODY.speed_mps < 11


def test_an_event_in_the_list_or_on_the_timeline_takes_the_slider_there(page):
    slide(page, 0)
    assert not len(painted(page, STOPPED))
    page.click("#events .guard")
    assert page.input_value("#slider") == "20"
    assert page.text_content("#guard") == f"Stopped: {HTML}"
    assert np.median(painted(page, STOPPED), axis=0) == pytest.approx((5, 0), abs=0.1)
    slide(page, 0)
    middle = (page.locator("#strips").bounding_box()["width"] + 80 - 8) / 2
    page.click("#strips", position={"x": middle + 5, "y": 48})
    assert page.input_value("#slider") == "20"


def test_the_plan_zooms_pans_and_follows_the_robot(page):
    slide(page, 2)
    whole = len(painted(page, ROBOT))
    page.click("#plan-in")
    slide(page, 36)
    assert 3 < len(painted(page, ROBOT)) / whole < 7
    left_m = painted(page, ROBOT)[:, 0].min()
    ends = {"source_position": {"x": 300, "y": 50}, "target_position": {"x": 200, "y": 50}}
    page.drag_and_drop("#plan", "#plan", **ends)
    assert painted(page, ROBOT)[:, 0].min() < left_m - 1
    page.click("#plan-fit")
    assert painted(page, ROBOT).mean(axis=0) == pytest.approx((9, 0), abs=0.2)


def test_play_runs_to_the_end_and_stops(page):
    slide(page, 30)
    page.select_option("#rate", "64")
    page.click("#play")
    page.wait_for_function("slider.value == 40 && play.textContent == 'Play'")


def test_users_text_stays_text(page):
    assert page.locator("#mine, img").count() == 0
    assert page.title() == f"{HTML} - toponav"
    for selector in ("h1", ".note", "#events .guard", "#events .note", "#trips", "details"):
        assert HTML in page.locator(selector).first.text_content()


def test_columns_come_back_as_they_were_packed(page):
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-2, 6).repeat(25)
    values[::7], values[3] = math.nan, math.inf
    back = page.evaluate("async own => [...await unpackColumn(own)]", packed(values, 0.01))
    values[3] = math.nan
    assert back == pytest.approx(values, abs=0.00501, nan_ok=True)


def test_a_simulated_run_with_its_curves_fits_a_phone(browser, results, tmp_path):
    world = World.of_shapes(HTML, [(5, 3, 6, 0.1, 0)], [(5, -2, 0.5)])
    trips = [replace(results.trips[0], outcome="arrived")] * 3
    report = write_results(replace(results, world=world, floor=None, trips=trips), tmp_path)
    with browsers.opened(browser, report, 360, 740, "#t=12") as page:
        assert page.inner_text("#clock") == "0:12.0"
        assert page.locator("#times .point").count() == 3
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_run_with_nothing_in_it_opens(browser, tmp_path):
    report = write_results(Results("", {}, 0, [], new_collector().story()), tmp_path)
    with browsers.opened(browser, report) as page:
        page.click("#play")
        assert page.inner_text("#pose") == "not known"


def test_any_of_many_events_can_be_reached(browser, tmp_path):
    collector = new_collector()
    for t_s in range(250):
        collector.hear(t_s, [*sensed(t_s, Pose()), m.GuardState(0.0, f"hold {t_s}", True)])
    report = write_results(Results("", {}, 0, [], collector.story()), tmp_path)
    with browsers.opened(browser, report) as page:
        page.click("text=200 earlier")
        assert page.inner_text("#events .chosen span") == "Stopped: hold 199, for 1.0 s"
        assert page.locator("#events .guard").count() == 100
