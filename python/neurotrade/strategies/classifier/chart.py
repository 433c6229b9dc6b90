"""The learning curves, and candlesticks with an arrow for each signal."""

import html
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from neurotrade.market import times
from neurotrade.runtime import checks

if TYPE_CHECKING:
    from neurotrade.strategies.classifier.scores import Scores

_BLUE, _RED, _GREY = "#2563eb", "#d64550", "#7b8594"
_CURVES = {
    "error": ("Training", {"color": _GREY}),
    "validation_error": ("Validation", {"color": _BLUE}),
    "constant_error": ("Constant guess", {"color": _GREY, "dash": "dot"}),
}
_MOST_CANDLES = 20_000


def chart(scores: "Scores", last: int) -> Any:
    last = min(checks.whole_number("last", last, 1, _MOST_CANDLES), len(scores.bars))
    seen = max(0, scores.in_sample - (len(scores.bars) - last))
    candles = (
        f"The last {last:,} bars{f', {seen:,} of them in-sample' if seen else ''}. An arrow was "
        "given before its bar opened, and is filled if it was right"
    )
    figure = make_subplots(
        rows=2,
        row_heights=[0.68, 0.32],
        vertical_spacing=0.12,
        subplot_titles=[candles, "Learning curves"],
    )
    _add_candles(figure, scores, last)
    for name, values in scores.curves.items():
        title, line = _CURVES[name]
        epochs = np.arange(1, len(values) + 1)
        mode = "lines" if len(values) > 1 else "markers"
        curve = go.Scatter(x=epochs, y=values, name=title, mode=mode, line=line, legend="legend2")
        figure.add_trace(curve, row=2, col=1)
    figure.update_xaxes(title="Epoch", row=2)
    figure.update_yaxes(title="Squared error", row=2)
    figure.update_annotations(font_size=13, x=0, xanchor="left")
    market = (
        f"{html.escape(scores.bars.symbol or '')} {times.timeframe_name(scores.bars.timeframe)}"
    )
    title = f"Classifier on {market}: {len(scores.bars):,} {scores.sample} bars"
    beside = {"orientation": "h", "x": 1, "xanchor": "right", "yanchor": "bottom"}
    return figure.update_layout(
        template="plotly_white",
        title={"text": title, "subtitle": {"text": scores.conclusion}},
        legend=beside | {"y": 1},
        legend2=beside | {"y": figure.layout.yaxis2.domain[1]},
        margin={"t": 120},
        height=820,
    )


def _add_candles(figure: Any, scores: "Scores", last: int) -> None:
    bars, signals = scores.bars[-last:], scores.signals[-last:]
    # Categories rather than dates, so that weekends leave no gap.
    x = np.char.replace(
        np.datetime_as_string(bars.time, "s" if bars.timeframe % 60 else "m"), "T", " "
    )
    prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
    rising, falling = (
        {"fillcolor": fill, "line": {"color": _GREY, "width": 1}} for fill in ("white", _GREY)
    )
    figure.add_trace(
        go.Candlestick(
            x=x, **prices, increasing=rising, decreasing=falling, showlegend=False, name=""
        )
    )
    gap = 0.02 * (bars.high.max() - bars.low.min())
    arrows = (
        ("Buy", 1, 1, bars.low - gap, "triangle-up", _BLUE),
        ("Sell", -1, 2, bars.high + gap, "triangle-down", _RED),
    )
    for name, signal, column, level, symbol, color in arrows:
        given = signals == signal
        right = scores.labels[-last:][given, column] == 1
        symbols = np.where(right, symbol, f"{symbol}-open").tolist()
        figure.add_trace(
            go.Scatter(
                x=x[given],
                y=level[given],
                customdata=scores.chances[-last:][given, column],
                hovertemplate=f"{name} %{{customdata:.5f}}<br>%{{x}}<extra></extra>",
                name=name,
                mode="markers",
                marker={"symbol": symbols, "color": color, "size": 10},
            )
        )
    figure.update_xaxes(type="category", nticks=7, tickangle=0, rangeslider_visible=False, row=1)
