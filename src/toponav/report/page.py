"""A run's report.html: totals, the player, learning curves, trips and settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from toponav.geometry import arc_lengths_m
from toponav.report import document
from toponav.report.player import player
from toponav.report.plots import COLOURS
from toponav.report.records import Results, Story, Trip
from toponav.report.seen_map import free_m2
from toponav.report.timeline import MOST_EVENTS
from toponav.report.trip_times import trip_time_charts

_MOST_ROWS = 2_000


def render_page(results: Results, summary: Mapping[str, Any]) -> str:
    """Return the page. `summary` is that of summary.json."""
    playing, script = player(results)
    charts, figures = trip_time_charts(results)
    parts = (
        _totals(results),
        document.notes((*results.notes, *_omissions(results.story))),
        playing,
        charts,
        _trip_table(results.trips),
        _folded("Recording", summary.get("source", {})),
        _folded("Settings", {"seed": results.seed, **summary["settings"]}),
    )
    kind, style = "run" if results.world else "replay", document.assets("player.css")
    return document.document(results.name, kind, "\n".join(parts), figures, style, script)


def _totals(results: Results) -> str:
    trips, story = results.trips, results.story
    driven_m = sum(arc_lengths_m(track[:, 1:3])[-1] for track in results.tracks())
    minutes, seconds = divmod(round(story.duration_s), 60)
    arrived = f"{sum(trip.outcome == 'arrived' for trip in trips)} of {len(trips)}"
    totals = {"Arrived": arrived} if trips else {}
    totals["Driven"] = f"{driven_m:,.1f} m"
    totals["Time"] = f"{minutes:,} min {seconds} s" if minutes else f"{story.duration_s:.1f} s"
    for title, kind in (("Plans", "route"), ("Guard stops", "guard")):
        if trips or kind in story.counts:  # or that stage may not have run
            totals[title] = f"{story.counts.get(kind, 0):,}"
    if floor := results.floor:
        totals["Floor seen"] = f"{free_m2(floor):,.0f} m\u00b2"
    return document.totals({**totals, "Nodes": f"{len(story.node_xy):,}"})


def _omissions(story: Story) -> Iterator[str]:
    for kind, count in story.counts.items():
        if count > MOST_EVENTS:
            last_s = max(event.t_s for event in story.events if event.kind == kind)
            yield (
                f"The timeline has the first {MOST_EVENTS:,} of {count:,} {kind} events, "
                f"and none after {last_s:,.0f} s."
            )


def _trip_table(trips: list[Trip]) -> str:
    if not trips:
        return ""
    titles = ("Trip", "Outcome", "Start", "Goal", "Time (s)", "Length (m)", "Guard stops", "Reason")
    hint = "Click a row to go to the end of that trip."
    failed_first = sorted(range(len(trips)), key=lambda k: trips[k].outcome == "arrived")
    if len(trips) > _MOST_ROWS:
        hint += f" These are {_MOST_ROWS:,} of them, failures preferred; summary.json has all."
    rows = (_trip_row(k, trips[k]) for k in sorted(failed_first[:_MOST_ROWS]))
    return document.section("Trips", hint, document.table(titles, rows, 'id="trips" class="wordy"'))


def _trip_row(index: int, trip: Trip) -> str:
    return (
        f'<tr tabindex="0" data-trip="{index}">'
        f'<td><i style="background:{COLOURS[index % len(COLOURS)]}"></i>{index}</td>'
        f'<td class="{"arrived" if trip.outcome == "arrived" else "failed"}">'
        f"{escape(trip.outcome)}</td><td>{trip.start[0]:.2f}, {trip.start[1]:.2f}</td>"
        f"<td>{trip.goal[0]:.2f}, {trip.goal[1]:.2f}</td><td>{trip.time_s:.1f}</td>"
        f"<td>{trip.length_m:.1f}</td><td>{trip.guard_stops}</td><td>{escape(trip.reason)}</td></tr>"
    )


def _folded(title: str, facts: Mapping[str, Any]) -> str:
    if not facts:
        return ""
    table = f'<div class="scroll"><table class="wordy">{"".join(_fact_rows(facts))}</table></div>'
    return f"<section><details><summary>{title}</summary>{table}</details></section>"


def _fact_rows(facts: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in facts.items():
        if isinstance(value, Mapping):
            yield from _fact_rows(value, f"{prefix}{key}.")
        else:
            yield f"<tr><th>{escape(prefix + key)}</th><td>{escape(str(value))}</td></tr>"
