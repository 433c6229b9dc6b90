"""Each built-in feature against pandas, or against indicators that are held to MetaTrader's."""

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
from neurotrade.features import listing
from neurotrade.features.library import BUILT_IN
from neurotrade.features.pipeline import Pipeline, Window

f, indicators = nt.features, nt.indicators


@pytest.fixture(scope="module")
def bars(eurusd):
    bars = eurusd[:1_500]
    return bars.assign(other=np.r_[[np.nan] * 7, np.abs(bars.open[7:] - 1) + 1])


def references(bars):
    d = bars.to_frame()
    step, prices, time = np.log(d.close).diff(), (bars.high, bars.low, bars.close), d.index
    top, bottom = d.high.rolling(5).max(), d.low.rolling(5).min()
    usual, typical = d.volume.rolling(6).mean(), (d.high + d.low + d.close) / 3
    return {
        f.price("weighted"): (d.high + d.low + 2 * d.close) / 4,
        f.moving_average(9, of="typical"): typical.rolling(9).mean(),
        f.moving_average(9, method="ema", of="other"): d.other.ewm(span=9, adjust=False).mean(),
        f.moving_average(9, method="lwma"): indicators.lwma(bars, 9),
        f.moving_average(9, method="smma"): indicators.smma(bars, 9),
        f.rsi(7): indicators.rsi(bars, 7),
        f.cci(): indicators.cci(bars),
        f.atr(5): indicators.atr(*prices, 5),
        f.macd(3, 8): indicators.macd(bars, 3, 8).main,
        f.macd(signal=4): indicators.macd(bars, signal=4).signal,
        f.stochastic(7, 2): indicators.stochastic(*prices, k=7, slowing=2).main,
        f.stochastic(d=4): indicators.stochastic(*prices, d=4).signal,
        f.fractal("up"): indicators.fractals(bars.high, bars.low).up,
        f.fractal("down"): indicators.fractals(bars.high, bars.low).down,
        f.returns(4): np.log(d.close / d.close.shift(4)),
        f.returns(2, of="other").lag(3): np.log(d.other).diff(2).shift(3),
        f.mean_return(10): step.ewm(span=10, adjust=False).mean(),
        f.volatility(12): np.sqrt((step**2).rolling(12).mean()),
        f.bar_range(5): (top - bottom) / d.close,
        f.position_in_range(5): 2 * (d.close - bottom) / (top - bottom) - 1,
        f.relative_volume(6): (d.volume - usual) / (d.volume + usual),
        f.calendar("hour"): time.hour,
        f.calendar("weekday"): (time.day_of_week + 1) % 7,
        f.calendar("day"): time.day,
        f.calendar("month"): time.month,
        f.calendar("days_left"): time.days_in_month - time.day,
        f.hours(22, 3): (time.hour >= 22) | (time.hour < 3),
        (1 - abs(-f.column("volume")) / 500).clip(-2, 0.5): (1 - d.volume / 500).clip(-2, 0.5),
        (f.price() > f.price("open")) * 2 + (f.price() < 0): 2 * (d.close > d.open),
        1 / (f.price() - f.price()): 0 * d.close,
    }


def test_each_equals_its_reference(bars):
    expected = references(bars)
    found = f.table(list(expected), bars)
    assert all(any(f"{name}(" in one for one in found) for name in BUILT_IN.keys() - {"column"})
    for feature, values in expected.items():
        np.testing.assert_allclose(found[feature.name], values, 1e-9, 1e-11, err_msg=feature.name)
        if "other" not in feature.name:
            assert found[feature.name].isna().sum() == Pipeline([feature]).warmup(3_600), feature


@pytest.mark.parametrize("timeframe", ["2h", "4h", "D1", "W1", "MN1"])
def test_a_longer_timeframe_is_what_joining_resampled_bars_gives(eurusd, timeframe):
    keep = np.random.default_rng(0).random(9_000) < 0.8  # so that many periods lack their last bar
    bars = nt.Bars.from_arrays({k: v[keep] for k, v in eurusd[:9_000].to_arrays().items()})
    inner = [f.position_in_range(2), f.relative_volume(3), f.rsi(3), f.calendar("day")]
    longer = bars.resample(timeframe)
    values = f.table(inner, longer).to_numpy().T
    joined = bars.join(x=longer.assign(**{f"f{i}": one for i, one in enumerate(values)}))
    found = f.table([one.on(timeframe) for one in inner], bars).to_numpy().T
    assert np.isfinite(found[:, -1]).all()
    waited = np.isnan(found[2]).sum()
    assert waited <= Pipeline([inner[2].on(timeframe)]).warmup(3_600) <= 4 * waited
    for place, column in enumerate(found):
        np.testing.assert_array_equal(column, joined.extra[f"x.f{place}"])


@pytest.mark.parametrize("seed", range(4))
def test_bars_in_any_portions_give_the_same_values_across_a_restart(bars, seed):
    listed = list(references(bars))
    pipeline, rng = Pipeline(listed + [one.on("4h") for one in listed]), np.random.default_rng(seed)
    whole, window, row = pipeline.table(bars, np.float64), Window(pipeline, 3, 3_600), 0
    while row < len(bars):
        if rng.random() < 0.7:
            bar, row = bars[row], row + 1
            own = [
                bar.volume if name == "volume" else bars.extra[name][row - 1]
                for name in pipeline.columns
            ]
            window.push(
                [bars.seconds[row - 1], bar.open, bar.high, bar.low, bar.close, bar.volume, *own]
            )
        else:
            first, row = row, min(len(bars), row + rng.integers(8, 200))
            window.push_many(bars[first:row], np.float64)
        state, window = window.state(), Window(pipeline, 3, 3_600)
        window.restore(state)
        np.testing.assert_array_equal(window.rows[-1], whole.rows[row - 1])
        assert window.ready == (row >= whole.warmup + 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wide_table_has_the_bits_of_a_stream_at_any_thread_count(bars, dtype):
    pipeline, bars = Pipeline([*nt.features.market(), nt.features.rsi(9).lag(300)]), bars[:3_100]
    window, streamed = Window(pipeline, 1, bars.timeframe), []
    for bar in np.column_stack([bars.seconds, *bars.prices, bars.volume]).tolist():
        window.push(bar)
        streamed.append(window.rows[0].astype(dtype))
    before = nt.get_threads()
    try:
        for threads in (1, 3):
            nt.set_threads(threads)
            table = pipeline.table(bars, dtype)
            assert (table.rows.tobytes(), table.warmup) == (np.array(streamed).tobytes(), 309)
    finally:
        nt.set_threads(before)


def test_names_can_be_typed_and_stored(bars):
    listed = [one for one in references(bars) if "volume" not in one.name.partition("(")[2][:14]]
    listed = ("other", *listed, f.rsi(3).on("4h").named("slow"))
    stored = listing.to_json(listed)
    assert listing.checked_features("features", stored) == listed
    typed = "other, rsi(7),returns(2,of=other).lag(3), 2*atr(5).on(4h)/price(median),gbp.close"
    expected = f.rsi(7), f.returns(2, of="other").lag(3), 2 * f.atr(5).on("4h") / f.price("median")
    assert listing.from_text(typed) == ("other", *expected, "gbp.close")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rsi(0)", "period must be"),
        ("rsi(7", "Cannot read"),
        ("rsi(1, 2, 3)", "Cannot read"),
        ("rsi(7).lagg(1)", "Did you mean 'lag'"),
        ("rsi(7) / other", r"column\('name'\)"),
        ("rsi(exit())", "Unknown feature 'exit'"),
        ("rsi(7).__class__()", "Unknown method"),
        ("calendar(year)", "Choose from: hour"),
    ],
)
def test_a_mistyped_feature_is_named(text, message):
    with pytest.raises(nt.InputError, match=message):
        listing.from_text(text)


def test_a_timeframe_that_the_bars_do_not_add_up_to_is_refused(bars):
    for timeframe in ("30min", "90min"):
        with pytest.raises(nt.InputError, match="these bars are H1"):
            f.table(f.rsi().on(timeframe), bars)


def test_a_deep_formula_stays_small_and_finite(bars):
    feature = f.price() + 1
    for _ in range(2_000):
        feature = feature * feature
    assert len(feature.name) < 200
    assert (f.table(feature, bars) == 1e18).all(axis=None)


def test_the_command_takes_them_and_the_file_remembers(run, bars, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars.to_frame().to_csv("EURUSD.csv")
    features = "other,rsi(3).on(H4),hours(8, 12)"
    run("train", "mlp", "EURUSD.csv", "--features", features, "--evaluations", 100, "--out", "m")
    model = nt.load("m")
    assert model.features == ("other", f.rsi(3).on("4h"), f.hours(8, 12))
    assert pd.notna(model.predict(bars)[-1])
