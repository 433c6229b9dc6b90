import copy
import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import neurotrade as nt
from neurotrade.market.times import parse_duration, timeframe_name, to_seconds

BARS = nt.synthetic.random_walk(9_000, start="2022-12-05", spread=3)
NAMES = ("time", "open", "high", "low", "close", "volume", "spread")


def columns(count=10):
    return {name: getattr(BARS, name)[:count].copy() for name in NAMES}


def test_bars_cannot_change():
    given = columns()
    bars = nt.Bars(**given, extra={"signal": given["close"]})
    given["close"][:] = given["time"][:] = 0
    for each in (bars, bars[2:], copy.deepcopy(bars), pickle.loads(pickle.dumps(bars))):
        assert (each.close[-1], each.extra["signal"][-1]) == (BARS.close[9], BARS.close[9])
        assert each.time[-1] == BARS.time[9]
        for array in (each.time, each.seconds, each.close, each.extra["signal"]):
            assert array.flags.c_contiguous
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.flags.writeable = True
    with pytest.raises(AttributeError):
        bars.close = given["close"]
    frame = bars.to_frame()
    frame.iloc[0, 0] = 5
    assert bars.open[0] == BARS.open[0]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("close", np.nan, r"close of row 4 \(2022-12-05 04:00\) is missing"),
        ("open", np.inf, "open of row 4 .* is inf"),
        ("high", 1e30, "high of row 4"),
        ("low", -1, "low of row 4"),
        ("high", 1, "high of row 4 .* is below its low"),
        ("volume", np.inf, "volume of row 4"),
        ("time", BARS.time[3], "row 4 .* duplicate"),
        ("time", BARS.time[0], "row 4 .* earlier"),
        ("time", np.datetime64("NaT", "s"), "time of row 4 is missing"),
    ],
)
def test_a_bad_value_is_named(name, value, message):
    given = columns()
    given[name][4] = value
    with pytest.raises(nt.InputError, match=message):
        nt.Bars(**given)


def test_bars_survive_as_arrays():
    bars = BARS.assign(signal=BARS.low)
    again = nt.Bars.from_arrays(bars.to_arrays(), bars.symbol)
    pd.testing.assert_frame_equal(again.to_frame(), bars.to_frame())


def test_columns_must_match():
    with pytest.raises(nt.InputError, match=r"low must have one value for each bar \(10\)"):
        nt.Bars(**{**columns(), "low": [1.0]})
    with pytest.raises(nt.InputError, match="one or more bars"):
        nt.Bars(**columns(0))
    with pytest.raises(nt.InputError, match="20,000,000"):
        nt.Bars(np.broadcast_to(0, 20_000_001), [], [], [], [])


MOMENTS = st.datetimes(dt.datetime(2022, 11, 1), dt.datetime(2024, 7, 1))
SPELLINGS = ["%Y", "%Y-%m", "%Y-%m-%d", "%Y-%m-%d %H", "%Y-%m-%d %H:%M", "%Y.%m.%d", "%Y%m%d"]
BOUNDS = st.none() | MOMENTS | st.builds(dt.datetime.strftime, MOMENTS, st.sampled_from(SPELLINGS))


@given(BOUNDS, BOUNDS)
def test_dates_slice_as_in_pandas(start, end):
    expected = pd.Series(0, BARS.time.astype("M8[us]")).loc[start:end].index
    assert_array_equal(BARS[start:end].time, expected)


@given(st.integers(-10_000, 10_000), st.integers(-10_000, 10_000))
def test_integers_slice_as_in_numpy(start, end):
    part = BARS[start:end]
    assert_array_equal(part.close, BARS.close[start:end])
    assert not len(part) or np.shares_memory(part.close, BARS.close)
    assert (part.timeframe, part.symbol) == (3_600, "EURUSD")


def test_periods_masks_and_single_bars():
    assert len(BARS[dt.date(2023, 1, 4)]) == len(BARS["2023-1-4"]) == 24
    assert len(BARS[np.datetime64("2023-02")]) == 20 * 24
    assert_array_equal(BARS[BARS.close > 1.1].close, BARS.close[BARS.close > 1.1])
    assert BARS[-1] == tuple(getattr(BARS, name)[-1] for name in NAMES[:-1])
    for key, message in [("close", "bars.close"), ("01/02/2023", "year first"), ([1], "True")]:
        with pytest.raises(nt.InputError, match=message):
            BARS[key]


def test_features_allow_only_a_warm_up():
    signal = np.arange(len(BARS), dtype=float)
    signal[:3] = np.nan
    assert_array_equal(BARS.assign(signal=signal).features(["signal", "volume"])[:, 0], signal)
    assert BARS.features([]).shape == (len(BARS), 0)
    with pytest.raises(nt.InputError, match="Did you mean 'signal'"):
        BARS.assign(signal=signal).features(["signl"])
    for value in (np.nan, np.inf, 1e30):
        signal[7] = value
        with pytest.raises(nt.InputError, match="'signal' is .* in row 7"):
            BARS.assign(signal=signal).features(["signal"])


def test_replaced_prices_are_checked():
    assert BARS.assign(spread=BARS.spread + 1).spread[0] == 4
    with pytest.raises(nt.InputError, match="below its low"):
        BARS.assign(high=BARS.low / 2)


@pytest.mark.parametrize(
    ("timeframe", "rule"), [("4h", "4h"), ("D1", "1D"), ("1w", "W-SUN"), ("3mo", "QS")]
)
def test_resampling_matches_pandas(timeframe, rule):
    bars = BARS.assign(signal=BARS.low)
    how = dict(zip(NAMES[1:], ("first", "max", "min", "last", "sum", "min"), strict=True))
    groups = bars.to_frame().resample(rule, closed="left", label="left")
    expected = groups.agg({**how, "signal": "last"}).dropna()
    longer = bars.resample(timeframe)
    pd.testing.assert_frame_equal(longer.to_frame(), expected, check_freq=False)
    assert longer.timeframe == parse_duration(timeframe)


def test_bars_are_never_split():
    for timeframe in ("15min", "90min"):
        with pytest.raises(nt.InputError, match="H1 bars do not add up"):
            BARS.resample(timeframe)


def test_the_timeframe_survives_gaps_and_uneven_months():
    sparse = BARS[np.random.default_rng(0).random(len(BARS)) < 0.6]
    for bars, name in ((sparse, "H1"), (BARS.resample("MN1"), "MN1"), (BARS[:1], "unknown")):
        assert timeframe_name(nt.Bars.from_frame(bars.to_frame()).timeframe) == name


def test_a_repeated_hour_is_refused():
    bars = nt.synthetic.random_walk(48, start="2023-10-28", weekends=True)
    with pytest.raises(nt.InputError, match="2023-10-29 01:00 .* summer time"):
        bars.to_timezone("Europe/Athens", "UTC")
    assert str(bars.shift_time("-90min").time[0]) == "2023-10-27T22:30:00"


def test_metatraders_rates():
    fields = "time:i8 open:f8 high:f8 low:f8 close:f8 tick_volume:u8 spread:i4 real_volume:u8"
    rates = np.zeros(10, [tuple(field.split(":")) for field in fields.split()])
    for field, values in zip(rates.dtype.names, columns().values(), strict=False):
        rates[field] = values
    bars = nt.Bars.from_rates(rates, "EURUSD")
    pd.testing.assert_frame_equal(bars.to_frame(), BARS[:10].to_frame())
    with pytest.raises(nt.InputError, match="last_error"):
        nt.Bars.from_rates(None)


def test_durations():
    spellings = ["12h", "H12", "720 minutes", "0.5d", dt.timedelta(hours=12), pd.Timedelta("12h")]
    assert {parse_duration(value) for value in [*spellings, np.timedelta64(12, "h")]} == {43_200}
    assert parse_duration("3mo") == parse_duration("90d") == 3 * parse_duration("MN1")
    for bad in ("12", "0h", "-1h", "1.5s", "5ms", "3M", "soon", 12, None):
        with pytest.raises(nt.InputError):
            parse_duration(bad)


def test_one_time_in_any_form():
    forms = [
        "2023.08.01 14:00",
        "2023-08-01T16:00:00+02:00",
        dt.datetime(2023, 8, 1, 14),
        np.datetime64("2023-08-01T14:00:00.000"),
        pd.Timestamp("2023-08-01 23:00", tz="Asia/Tokyo"),
        np.int64(1_690_898_400),
    ]
    assert {to_seconds(form) for form in forms} == {1_690_898_400}
    for bad in ("2023-13", pd.NaT, np.datetime64("NaT", "s"), 1_690_898_400_000, None, True):
        with pytest.raises(nt.InputError):
            to_seconds(bad)


def test_ragged_lists_are_refused():
    ragged = [[1, 2], [3]]
    for call in (lambda it: nt.Bars(it, it, it, it, it), BARS.__getitem__, BARS.features):
        with pytest.raises(nt.InputError):
            call(ragged)


def test_times_as_text_mean_the_same_in_the_plain_form_and_in_any_other():
    prices = [[1.0, 1.0]] * 4
    expected = np.array(["2024-02-28T00:00", "2024-02-29T13:30"], "M8[s]")
    for texts in (
        ["2024.02.28", "2024.02.29 13:30"],
        ["2024-02-28T00:00:00", "2024/02/29 13:30:00"],
        ["2024-2-28", "2024-02-29 15:30:00.5+02:00"],
    ):
        assert (nt.Bars(texts, *prices).time == expected).all()
    with pytest.raises(nt.InputError, match="2023-02-29"):
        nt.Bars(["2023-02-28", "2023-02-29"], *prices)
