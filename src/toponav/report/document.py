"""The frame of every report: one HTML file with its style and plots, which opens offline.

Plotly reads markup in its labels, so users' text goes only into the HTML around it, escaped.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources

from toponav.report.plots import Figure


def document(
    name: str,
    kind: str,
    body: str,
    figures: Mapping[str, Figure],
    style: str = "",
    script: str = "",
) -> str:
    """Return a page. `body` is HTML, with a `chart` or `plan` for each of `figures`."""
    scripts = [script] if script else []
    if figures:
        from plotly.offline import get_plotlyjs

        scripts += [get_plotlyjs(), constant("figures", figures) + assets("plots.js")]
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(name)} - toponav</title><link rel="icon" href="data:,">
<style>{assets("report.css")}{style}</style></head>
<body><main><h1>{escape(name)} <small>toponav {kind}</small></h1>
{body}
</main>{"".join(f"<script>{own}</script>" for own in scripts)}</body></html>
"""


def assets(*names: str) -> str:
    folder = resources.files("toponav.report") / "assets"
    return "".join((folder / name).read_text(encoding="utf-8") for name in names)


def constant(name: str, value: object) -> str:
    """Return a line of script. No text in `value` can end the script."""
    data = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f"const {name} = {data};\n"


def notes(texts: Iterable[str]) -> str:
    lines = "".join(f"<p>{escape(text)}</p>" for text in texts)
    return lines and f'<section class="note">{lines}</section>'


def totals(values: Mapping[str, str]) -> str:
    tiles = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in values.items())
    return f"<dl>{''.join(tiles)}</dl>"


def section(title: str, hint: str, content: str = "") -> str:
    return f'<section><h2>{escape(title)}</h2><p class="hint">{escape(hint)}</p>{content}</section>'


def side_by_side(sections: Iterable[str]) -> str:
    return f'<div class="row">{"".join(sections)}</div>'


def chart(figure_id: str, label: str) -> str:
    return f'<div id="{figure_id}" class="chart" role="img" aria-label="{label}"></div>'


def plan(figure_id: str, label: str, height_over_width: float) -> str:
    shape = f'style="--tall:{height_over_width:.2f}"'
    return f'<div id="{figure_id}" class="plan" {shape} role="img" aria-label="{label}"></div>'


def table(titles: Sequence[str], rows_html: Iterable[str], attributes: str) -> str:
    head = "".join(f"<th>{title}</th>" for title in titles)
    return (
        f'<div class="scroll"><table {attributes}><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows_html)}</tbody></table></div>"
    )


def settings_table(settings: Mapping[str, object]) -> str:
    rows = (f"<tr><th>{k}</th><td>{escape(str(v))}</td></tr>" for k, v in settings.items())
    return section("Settings", "", table(("Setting", "Value"), rows, 'class="wordy"'))
