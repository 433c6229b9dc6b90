"""The advisor as the article describes it, in plain float64 NumPy."""

import itertools

import numpy as np

import neurotrade as nt


def network(sizes, weights, inputs):
    values, used = np.asarray(inputs, float), 0
    for before, neurons in itertools.pairwise(sizes):
        layer = np.reshape(weights[used : used + neurons * (before + 1)], (neurons, before + 1))
        values = 2 / (1 + np.exp(-(values @ layer[:, 1:].T + layer[:, 0]))) - 1
        used += layer.size
    return values


def inputs(bars, window):
    stochastic = nt.indicators.stochastic(bars.high, bars.low, bars.close).main
    rsi = nt.indicators.rsi((bars.high + bars.low + bars.close) / 3, 14)
    table = np.full((len(bars), 6 * window), np.nan)
    for last in range(14 + window - 1, len(bars)):
        rows = slice(last - window + 1, last + 1)
        low, high = bars.low[rows].min(), bars.high[rows].max()
        prices = np.array([bars.high[rows], bars.low[rows], bars.open[rows], bars.close[rows]])
        prices = 2 * (prices - low) / (high - low) - 1 if high > low else 0 * prices
        table[last] = np.vstack([prices, stochastic[rows] / 50 - 1, rsi[rows] / 50 - 1]).T.ravel()
    return table.clip(-1, 1)


def sides(outputs, bars, hours, threshold):
    """The side held in each bar, from the output on the bar before it."""
    held = np.zeros(len(bars))
    for bar in range(1, len(bars)):
        hour, output = bars.time[bar].item().hour, outputs[bar - 1]
        first, last = hours
        if first <= hour < last if first < last else not last <= hour < first:
            held[bar] = 1 if output > threshold else -1 if output < -threshold else held[bar - 1]
    return held


def population(model, candidates, seed=0):
    shape = candidates, nt.MLP(model.layers).weight_count
    return np.random.default_rng(seed).uniform(-5, 5, shape).round(2)


def stream_lots(stream, bars, first=0, stop=None):
    """The decision on each of the bars first..stop-1."""
    lots = []
    for row in range(first, len(bars) - 1 if stop is None else stop):
        extra = {name: values[row] for name, values in bars.extra.items()}
        bar = bars[row]._asdict()
        lots.append(stream.update(**bar, extra=extra, next_time=bars.time[row + 1]).lots)
    return lots
