"""`risk` and stops in ATRs as settings of every built-in model."""

import numpy as np
import pytest

import neurotrade as nt
import tiny_models as tiny

BROKER = nt.Broker(deposit=100_000)


@pytest.fixture(scope="module")
def bars(eurusd):
    return tiny.with_trend(eurusd[:1_500])


class Streamed(nt.Strategy):
    """Hides a model's own way of trading many bars at once."""

    def __init__(self, model):
        self.model = model

    def stream(self):
        return self.model.stream()


@pytest.mark.parametrize("kind", [*tiny.STRATEGIES, *tiny.ENSEMBLES])
def test_a_position_risks_that_share_at_two_atrs(bars, kind, tmp_path):
    untrained = tiny.untrained(kind, risk=0.01, stop_loss="2 ATR")
    untrained.fit(bars[:1_000], BROKER).save(tmp_path / "model")
    model = nt.load(tmp_path / "model")
    assert (model.risk, model.stop_loss) == (0.01, "2atr")
    result = nt.backtest(model, bars, start=1_000)
    first = result.deals.iloc[0]
    row = int(bars.time.searchsorted(first["time"].to_datetime64())) - 1
    distance = 2 * nt.indicators.atr(bars.high, bars.low, bars.close, 14)[row]
    assert first["volume"] * 100_000 * distance == pytest.approx(1_000, rel=0.01)
    assert result.deals.equals(nt.backtest(Streamed(model), bars, BROKER, 1_000).deals)


def test_the_advisor_is_trained_as_it_will_trade(bars):
    model = tiny.untrained("mlp", risk=0.02, stop_loss="1atr", take_profit="3atr(20)")
    model.fit(bars, BROKER)
    result = nt.backtest(model, bars)
    assert model.fitness == result.stats["net_profit"]
    assert {"sl", "tp"} <= {*result.trades["reason"]}


def test_a_retraining_stream_hands_on_the_whole_decision(bars):
    class Limit(nt.Strategy):
        def stream(self):
            return self

        def update(self):
            return nt.Decision(1, "2atr", risk=0.01, limit=1.0, expires="4h")

    (decision,) = tiny.decisions(nt.RetrainingStream(Limit(), bars[:500]), bars, 500, 501)
    assert (decision, decision.digits) == (Limit().update(), 5)


@pytest.mark.parametrize("kind", [nt.Forecaster, nt.MLPAdvisor, nt.Classifier])
def test_settings_that_do_not_go_together(kind):
    with pytest.raises(nt.InputError, match="needs a stop"):
        kind(risk=0.01)
    with pytest.raises(nt.InputError, match="both set the volume"):
        kind(risk=0.01, stop_loss=100, lot=1)


def test_an_include_file_is_refused_for_what_it_cannot_state(tmp_path):
    model = nt.MLPAdvisor(stop_loss="2atr")
    model.weights = np.zeros(23)
    with pytest.raises(nt.InputError, match="ATRs"):
        model.to_mql5(tmp_path / "a.mqh")
