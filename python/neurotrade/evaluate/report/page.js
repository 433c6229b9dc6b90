// Draws the charts from the numbers that charts.py put into the page.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const styles = getComputedStyle(document.documentElement);
const color = (name) => styles.getPropertyValue(`--${name}`).trim();
// Plotly reads tags in its labels, so users' text passes through here first.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const signed = (value) => (value < 0 ? "" : "+") + value.toFixed(2);
const touch = matchMedia("(pointer: coarse)").matches; // where a drag must scroll the page

const title = (text) => ({ text, standoff: 10 });
const axis = (settings) => ({
  gridcolor: color("rule"), zerolinecolor: color("seen"), automargin: true, fixedrange: true,
  ...settings,
});

function draw(id, traces, layout) {
  return Plotly.react(id, traces, {
    margin: { l: 8, r: 8, t: 8, b: 8 }, showlegend: false,
    paper_bgcolor: color("card"), plot_bgcolor: color("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: color("faint") },
    xaxis: axis(), yaxis: axis(), ...layout,
  }, { responsive: true, displayModeBar: false, showTips: false });
}

function drawEquity() {
  const traces = data.equity.flatMap(({ seen, name, equity, drawdown }) => {
    const shared = { name, mode: "lines", legendgroup: name, hovertemplate: "%{y:,.2f}" };
    return [
      { ...equity, ...shared, line: { color: color(seen ? "seen" : "unseen"), width: 1.6 } },
      { ...drawdown, ...shared, yaxis: "y2", fill: "tozeroy", showlegend: false,
        line: { color: color(seen ? "seen" : "loss"), width: 0.5 } },
    ];
  });
  if (data.balance) {
    const line = { color: color("gain"), width: 1.2, shape: "hv" };
    traces.push({ ...data.balance, name: "Balance", mode: "lines", line, hovertemplate: "%{y:,.2f}" });
  }
  if (data.tested) {
    const line = { color: color("caution"), width: 1.2 };
    traces.push({ ...data.tested, name: "Back-test", mode: "lines", line, hovertemplate: "%{y:,.2f}" });
  }
  const shapes = data.equity.filter((part) => part.seen).map(({ equity: { x } }) => ({
    type: "rect", yref: "paper", x0: x[0], x1: x.at(-1), y0: 0, y1: 1, layer: "below",
    fillcolor: color("seen"), opacity: 0.12, line: { width: 0 },
  }));
  shapes.push({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: data.deposit, y1: data.deposit,
    line: { color: color("seen"), width: 1, dash: "dot" },
  });
  draw("equity", traces, {
    shapes, showlegend: true, hovermode: "x", legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: axis({ type: "date", anchor: "y2", fixedrange: touch }),
    yaxis: axis({ domain: [0.28, 1], tickformat: ",~f", title: title(`Equity, ${plain(data.currency)}`) }),
    yaxis2: axis({ domain: [0, 0.22], title: title("Drawdown") }),
  });
}

function drawRivals(lines) {
  const tones = [...["unseen", "caution", "gain", "loss"].map(color), "#9467bd", "#17becf", "#e377c2", "#8c564b"];
  const traces = lines.map(({ name, x, y }, place) => ({
    x, y, name: plain(name), mode: "lines", hovertemplate: "%{y:+.1f}%",
    line: place === lines.length - 1 ? { color: color("seen"), width: 1 } : { color: tones[place], width: place ? 1.3 : 2.2 },
  }));
  draw("rivals", traces, {
    showlegend: true, hovermode: "x unified", legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: axis({ type: "date", fixedrange: touch }), yaxis: axis({ ticksuffix: "%" }),
  });
}

function drawSymbols({ lines, names, correlations }) {
  const traces = lines.map(({ name, x, y }) => ({
    x, y, name: plain(name), mode: "lines", line: { width: 1.3 }, hovertemplate: "%{y:+,.2f}",
  }));
  draw("profits", traces, {
    showlegend: lines.length <= 12, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest", xaxis: axis({ type: "date" }), yaxis: axis({ tickformat: ",~f" }),
  });
  if (!names.length) return;
  const labels = names.map(plain), named = { type: "category", showgrid: false };
  const roomy = byId("correlations").clientWidth / names.length > 34;
  draw("correlations", [{
    type: "heatmap", x: labels, y: labels, z: correlations, zmin: -1, zmax: 1, showscale: false, xgap: 1, ygap: 1,
    colorscale: [[0, color("caution")], [0.5, color("page")], [1, color("unseen")]],
    texttemplate: roomy ? "%{z:.2f}" : "", textfont: { size: 10 }, hovertemplate: "%{x}, %{y}: %{z:.2f}<extra></extra>",
  }], { xaxis: axis(named), yaxis: axis({ ...named, autorange: "reversed", dtick: 1 }) });
}

function drawRisk({ sizes, chances }) {
  const marker = { color: color("unseen"), size: sizes.map((size) => (size === 1 ? 11 : 4)) };
  draw("sizes", [{ x: sizes, y: chances, mode: "lines+markers", marker, hovertemplate: "%{x} times: %{y:.0f}%<extra></extra>" }], {
    xaxis: axis({ type: "log", dtick: "D2", minorloglabels: "complete", title: title("Multiple of the lots traded") }),
    yaxis: axis({ ticksuffix: "%", rangemode: "tozero" }),
  });
}

function drawPeriods() {
  for (const [id, { names, seen, unseen }] of Object.entries(data.periods)) {
    if (!byId(id)) continue;
    const bars = (y, tone) => ({ type: "bar", x: names, y, marker: { color: tone }, hovertemplate: "%{x}: %{y:+,.2f}<extra></extra>" });
    const traces = [
      seen && bars(seen, color("seen")),
      unseen && bars(unseen, unseen.map((value) => color(value < 0 ? "loss" : "gain"))),
    ];
    const nticks = Math.floor(byId(id).clientWidth / (id === "month" ? 80 : 36));
    draw(id, traces.filter(Boolean), { barmode: "relative", xaxis: axis({ type: "category", tickangle: 0, nticks }) });
  }
}

function drawTraining() {
  data.training.forEach(({ x, y }, place) => {
    const mode = x.length > 1 ? "lines" : "markers";
    draw(`training-${place}`, [{ x, y, mode, hoverinfo: "x+y", line: { color: color("unseen") } }], {});
  });
}

function drawSweep({ seeds, trained, tested, labels, axes, later }) {
  const dots = { mode: "markers", marker: { color: color("unseen"), size: 8, opacity: 0.55 } };
  draw("seeds", [
    ...seeds.map(({ name, label, values }) => ({
      ...dots, x: values.map(() => name), y: values, text: plain(label), hoverinfo: "y+text",
    })),
    { x: seeds.map((s) => s.name), y: seeds.map((s) => s.median), mode: "markers", hoverinfo: "y",
      marker: { symbol: "line-ew", size: 16, line: { color: color("text"), width: 2 } } },
  ], { xaxis: axis({ type: "category", categoryarray: seeds.map((s) => s.name) }), yaxis: axis({ title: title("Sharpe ratio") }) });

  function drawRanks(id, trace, across, up) {
    const last = Math.max(1, ...trace.x, ...trace.y);
    const ranks = (text) => axis({ title: title(text), range: [last * 1.04 + 0.2, 0.8 - last * 0.04], zeroline: false,
      dtick: last <= 10 ? 1 : undefined });
    const diagonal = { type: "line", x0: 1, y0: 1, x1: last, y1: last, line: { color: color("seen"), width: 1, dash: "dot" } };
    draw(id, [{ ...dots, ...trace }], { xaxis: ranks(across), yaxis: ranks(up), shapes: [diagonal] });
  }
  drawRanks("ranks", { x: trained, y: tested, text: labels.map(plain), hoverinfo: "text" }, ...axes);
  drawRanks("halves", { x: later.map((_, i) => i + 1), y: later, hoverinfo: "x+y", mode: "lines+markers" },
    "Rank on one half (1 is best)", "Mean rank on the other half");
}

drawEquity();
if (data.rivals) drawRivals(data.rivals);
if (data.sweep) drawSweep(data.sweep);
if (data.risk) drawRisk(data.risk);
if (data.symbols) drawSymbols(data.symbols);
drawPeriods();
drawTraining();
