"""A site memory's report.html: where the robot is slow, and where its way is often shut."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from toponav.report import document
from toponav.report.learned import DOUBTFUL_ODDS, SLOW_SHARE, Learned, Place, wait_text
from toponav.report.learned_plans import odds_plan, speed_plan
from toponav.report.plots import Figure
from toponav.report.seen_map import free_m2


def memory_totals(parts: list[Learned]) -> dict[str, str]:
    floor_m2 = sum(free_m2(part.floor) for part in parts)
    return {
        "Floor seen": f"{floor_m2:,.0f} m\u00b2",
        "Nodes": f"{sum(len(part.node_xy) for part in parts):,}",
        "Edges": f"{sum(len(part.ends) for part in parts):,}",
        "Driven edges": f"{sum(np.count_nonzero(part.is_driven) for part in parts):,}",
        "Closed edges": f"{sum(np.count_nonzero(~part.is_open) for part in parts):,}",
        "Stalls": f"{sum(len(part.stalls_xy) for part in parts):,}",
    }


def render_memory_page(name: str, parts: Mapping[str, Learned], notes: list[str]) -> str:
    """Return the page for a site's parts, by their frames. All but the first are folded."""
    figures: dict[str, Figure] = {}
    body = [document.totals(memory_totals(list(parts.values())))]
    body.append(document.notes(notes))
    for k, (frame, learned) in enumerate(parts.items()):
        html, own = _part(learned, k)
        if len(parts) > 1:
            title = f'<summary class="part">Frame {frame}: {len(learned.node_xy):,} nodes</summary>'
            html = f"<details{'' if k else ' open'}>{title}{html}</details>"
        body.append(html)
        figures |= own
    return document.document(name, "site memory", "\n".join(body), figures)


def _part(learned: Learned, k: int) -> tuple[str, dict[str, Figure]]:
    slow, doubtful = learned.slowest_places(), learned.least_reliable_places()
    figures = {f"speed{k}": speed_plan(learned, slow), f"odds{k}": odds_plan(learned, doubtful)}
    rows, columns = learned.floor.free.shape
    speed = document.plan(f"speed{k}", "The graph coloured by speed", rows / columns)
    odds = document.plan(f"odds{k}", "The graph coloured by failure odds", rows / columns)
    top_mps = learned.body.speed_mps
    hint = f"What driving each edge really took. Top speed is {top_mps:g} m/s."
    return (
        document.side_by_side((_slow_table(learned, slow), _doubtful_table(learned, doubtful)))
        + document.section("Speed", hint, speed)
        + document.section("Failure odds", "How likely each edge is to be found shut.", odds)
    ), figures


def _slow_table(learned: Learned, places: list[Place]) -> str:
    title, limit = "Slowest places", f"{SLOW_SHARE:.0%} of top speed"
    if not places:
        return document.section(title, f"Nowhere has the robot been under {limit}.")
    crossings = learned.crossings.sum(axis=1)
    cells = [
        (f"{p.value:.2f} m/s", f"{p.across_m:.1f} m", f"{np.ceil(crossings[p.edges].max()):.0f}")
        for p in places
    ]
    table = _table(places, ("Speed", "Across", "Crossings"), cells)
    return document.section(title, f"Under {limit}, by the time lost in crossing.", table)


def _doubtful_table(learned: Learned, places: list[Place]) -> str:
    title, limit = "Least reliable places", f"{DOUBTFUL_ODDS:.0%} of visits or more"
    if not places:
        return document.section(title, f"No way is shut on {limit}.")
    cells = [
        (
            f"{p.value:.0%}",
            wait_text(np.median(learned.wait_s[p.edges])),
            "open" if learned.is_open[p.edges].mean() > 0.5 else "shut",
        )
        for p in places
    ]
    table = _table(places, ("Odds", "Wait", "Last seen"), cells)
    return document.section(title, f"Shut on {limit}, by odds times wait.", table)


def _table(places: list[Place], titles: tuple[str, ...], cells: list[tuple[str, str, str]]) -> str:
    rows = (
        f"<tr><td><b>{k + 1}</b>&ensp;{place.xy[0]:.1f}, {place.xy[1]:.1f}</td>"
        f"{''.join(f'<td>{cell}</td>' for cell in own)}</tr>"
        for k, (place, own) in enumerate(zip(places, cells, strict=True))
    )
    return document.table(("Place", *titles), rows, 'class="figures"')
