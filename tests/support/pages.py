"""What a report.html draws."""

import json


def figures(report):
    text = report.read_text(encoding="utf-8").rsplit("const figures = ", 1)[1]
    return json.JSONDecoder().raw_decode(text)[0]


def traces(report, figure_id="plan"):
    """Return a figure's traces and shapes by name."""
    figure = figures(report)[figure_id]
    return {part["name"]: part for part in figure["data"] + figure["layout"].get("shapes", [])}
