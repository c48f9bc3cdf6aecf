"""The frame of every report: one HTML file with its style and plots, which opens offline.

Plotly reads markup in its labels, so users' text goes only into the HTML around it, escaped.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from toponav.report.plots import Figure

_STYLE = """
body { margin: 0; background: #f4f6f9; color: #1e293b; font: 15px/1.45 system-ui, sans-serif; }
main { max-width: 1180px; margin: 0 auto; padding: 20px clamp(8px, 2.5vw, 24px) 40px; }
h1 { margin: 0 0 14px; font-size: 24px; overflow-wrap: anywhere; }
h1 small, th, dt, .hint { color: #64748b; font-weight: 400; }
h1 small { white-space: nowrap; }
h2 { margin: 4px 0 8px; font-size: 17px; }
section, dl div { background: white; border: 1px solid #e2e8f0; border-radius: 8px; }
section { margin-top: 14px; padding: 12px clamp(8px, 2vw, 16px); min-width: 0; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; }
dl div { padding: 10px 14px; }
dd { margin: 0; font-size: 20px; font-weight: 600; }
.row { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr));
  column-gap: 14px; }
.chart { height: 300px; }
.plan { height: clamp(300px, calc(min(100vw, 1180px) * var(--tall) + 110px), min(85vh, 800px)); }
.plan .shapelayer path { stroke-linecap: round; }
.scroll { overflow: auto; max-height: 560px; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 10px; border-bottom: 1px solid #eef1f5; text-align: left; }
thead th { position: sticky; top: 0; background: white; }
td { white-space: nowrap; }
.figures :is(th, td) + :is(th, td) { text-align: right; }
.wordy td:last-child { white-space: normal; overflow-wrap: anywhere; min-width: 12em; }
#trips :is(th, td):is(:nth-child(5), :nth-child(6), :nth-child(7)) { text-align: right; }
#trips tbody tr { cursor: pointer; }
#trips tbody tr:hover, #trips tr.chosen { background: #eaf1fe; }
td i { display: inline-block; width: 10px; height: 10px; margin-right: 8px; border-radius: 50%; }
.arrived { color: #047857; } .failed { color: #dc2626; font-weight: 600; }
.hint { margin: 0 0 6px; font-size: 13px; } summary { cursor: pointer; font-weight: 600; }
.note { border-color: #f59e0b; background: #fffbeb; overflow-wrap: anywhere; }
details > summary.part { margin-top: 18px; font-size: 19px; }
@media (max-width: 600px) {
  table { font-size: 13px; } th, td { padding: 5px 6px; }
  .plan { height: min(100vw * var(--tall) + 150px, 640px); }
}
"""

# A plot in a folded part has no size, so it is drawn when that unfolds.
_SCRIPT = """
function draw() {
  for (const [id, figure] of Object.entries(figures)) {
    const place = document.getElementById(id), isPlan = place.classList.contains("plan");
    if (place.data || place.closest("details:not([open])")) continue;
    Plotly.newPlot(place, figure.data, figure.layout, {
      responsive: true, scrollZoom: isPlan, displayModeBar: isPlan && "hover", displaylogo: false,
      modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    });
  }
}
draw();
document.addEventListener("toggle", draw, true);
"""


def document(
    name: str, kind: str, body: str, figures: Mapping[str, Figure], script: str = ""
) -> str:
    """Return a page. `body` is HTML, with a `chart` or `plan` for each of `figures`."""
    from plotly.offline import get_plotlyjs

    data = json.dumps(figures, separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(name)} - toponav</title><link rel="icon" href="data:,"><style>{_STYLE}</style></head>
<body><main><h1>{escape(name)} <small>toponav {kind}</small></h1>
{body}
</main><script>{get_plotlyjs()}</script>
<script>const figures = {data};{_SCRIPT}{script}</script></body></html>
"""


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
