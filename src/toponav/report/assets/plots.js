// Draws `figures`. A plot in a folded part has no size, so it is drawn when that unfolds.
function drawPlots() {
  for (const [id, figure] of Object.entries(figures)) {
    const place = document.getElementById(id), isPlan = place.classList.contains("plan");
    if (place.data || place.closest("details:not([open])")) continue;
    Plotly.newPlot(place, figure.data, figure.layout, {
      responsive: true, scrollZoom: isPlan, displayModeBar: isPlan && "hover", displaylogo: false,
      modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    });
  }
}
drawPlots();
document.addEventListener("toggle", drawPlots, true);
