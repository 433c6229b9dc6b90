import itertools
import pickle

import numpy as np
import pytest

import advisor_reference as reference
import neurotrade as nt

QUICK = nt.MLPAdvisor(evaluations=300, hours=(0, 24))


class Drift(nt.Strategy):
    """Holds the side to which its training bars moved."""

    warmup = 0
    fits_left = None

    def fit(self, bars, broker=None):
        if Drift.fits_left is not None and next(Drift.fits_left) == 0:
            raise KeyboardInterrupt
        self.lots = 0.01 if bars.close[-1] > bars.open[0] else -0.01
        return self

    def stream(self):
        return self

    def update(self):
        return nt.Decision(self.lots)


def test_retrains_by_the_clock_on_the_bars_just_before(eurusd):
    result = nt.walk_forward(QUICK, eurusd[:700], train=500)
    starts = [fold.traded.start for fold in result.folds]
    expected, due = [], eurusd.time[500]
    for row in range(500, 700):
        if eurusd.time[row] >= due:
            expected.append(row)
            due = eurusd.time[row] + np.timedelta64(12, "h")
    assert starts == expected
    assert result.sample == "out-of-sample"
    assert len(result.bars) == 200
    newest = QUICK.replace().fit(eurusd[starts[-1] - 500 : starts[-1]])
    assert (result.model.weights == newest.weights).all()
    assert result.in_sample_result().stats["net_profit"] == newest.fitness
    assert QUICK.training is None


def test_keeps_position_and_indicators_and_swaps_only_the_weights(eurusd):
    bars = eurusd[:900]
    result = nt.walk_forward(QUICK, bars, train=400, every=7)
    inputs = reference.inputs(bars, 3)
    outputs = reference.network(QUICK.layers, result.folds[0].model.weights, inputs)[:, 0]
    for fold in result.folds:
        decided = slice(fold.traded.start - 1, fold.traded.stop - 1)
        outputs[decided] = reference.network(QUICK.layers, fold.model.weights, inputs[decided])[
            :, 0
        ]
    lots = 0.01 * reference.sides(outputs, bars, (0, 24), 0.5)
    expected = nt.backtest(np.append(lots[1:], 0), bars, start=400)
    assert result.deals.equals(expected.deals)


def test_later_bars_change_nothing_earlier(eurusd):
    bars = eurusd[:1_200].assign(gap=eurusd.volume[:1_200] * np.repeat([1, 1_000], [1_000, 200]))
    model = QUICK.replace(features="gap")
    short, long = (nt.walk_forward(model, bars[:count], train=600) for count in (1_000, 1_200))
    for ours, theirs in zip(short.folds, long.folds, strict=False):
        assert ours.model.weights.tobytes() == theirs.model.weights.tobytes()
    assert short.trades[:-1].equals(long.trades[: len(short.trades) - 1])
    assert short.equity[:-1].equals(long.equity[:399])


def test_a_fitted_strategy_brings_none_of_its_weights(eurusd):
    model = QUICK.replace(warm_start=True)
    fresh = nt.walk_forward(model, eurusd[:600])
    assert fresh.deals.equals(nt.walk_forward(model.fit(eurusd[:600]), eurusd[:600]).deals)


def test_any_strategy_with_durations_and_dates(eurusd):
    result = nt.walk_forward(Drift(), eurusd, train="30d", every="1w", start="2023", end="2023-03")
    assert (result.bars.time == eurusd["2023-01":"2023-03"].time).all()
    for fold in result.folds:
        seen, first = eurusd[fold.trained_on], eurusd.time[fold.traded.start]
        assert (seen.time == eurusd[first - np.timedelta64(30, "D") : fold.traded.start].time).all()
        assert result.positions[first] == Drift().fit(seen).lots
    assert pickle.loads(pickle.dumps(result)).stats["net_profit"] == result.stats["net_profit"]


@pytest.mark.parametrize(("count", "train"), [(900, 600), (10_001, 10_000)])
def test_default_training_length(eurusd, count, train):
    assert len(nt.walk_forward(Drift(), eurusd[:count]).bars) == count - train


def test_ctrl_c_keeps_the_finished_folds(eurusd, monkeypatch):
    monkeypatch.setattr(Drift, "fits_left", itertools.count(3, -1))
    with pytest.raises(KeyboardInterrupt) as caught:
        nt.walk_forward(Drift(), eurusd, train=100, every=10)
    assert (len(caught.value.result.folds), len(caught.value.result.bars)) == (3, 30)


def test_profits_on_a_planted_pattern():
    stats = nt.walk_forward(nt.MLPAdvisor(), nt.synthetic.planted(6_000), every="1w").stats
    assert stats["profit_factor"] > 1.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": 500}, "too few bars"),
        ({"train": "2y"}, "too few bars"),
        ({"start": 0}, "train on before the start"),
        ({"train": 0}, "train, in bars, must be"),
        ({"every": 1.5}, "every, in bars, must be"),
        ({"every": "soon"}, "not a duration"),
    ],
)
def test_bad_schedules(eurusd, options, message):
    with pytest.raises(nt.InputError, match=message):
        nt.walk_forward(QUICK, eurusd[:500], **options)
