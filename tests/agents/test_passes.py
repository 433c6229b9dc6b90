import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from agent_reference import SMALL, bd_file, play
from neurotrade.runtime import files


@pytest.fixture(scope="module")
def bars(eurusd):
    return eurusd[1000:1500]


@pytest.fixture(scope="module")
def passes(bars):
    return nt.collect("actions", bars, passes=12, length=50)


def assert_same(ours, theirs):
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        for name in ("observations", "actions", "rewards", "time", "equity", "profit"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


def test_500_passes_over_seven_months_take_under_150_mb(eurusd):
    few, more = (nt.collect(None, eurusd["2023-01":"2023-07"], passes=n) for n in (1, 2))
    assert few.steps == 3_599
    assert few.nbytes + 499 * (more.nbytes - few.nbytes) < 110e6


def test_saving_pickling_and_copying(bars, tmp_path):
    bars = bars.assign(gap=np.r_[np.nan, np.diff(bars.close)])
    passes = nt.collect(None, bars, passes=5, length=40, features="gap", capacity=9)
    passes = passes.with_reward("article")
    passes.save(tmp_path / "passes")
    loaded = nt.Trajectories.load(tmp_path / "passes")
    for twin in (loaded, pickle.loads(pickle.dumps(passes)), copy.deepcopy(passes)):
        assert_same(twin, passes)
        assert (twin.summary(), twin.rules) == (passes.summary(), passes.rules)
    passes[:0].save(tmp_path / "none")
    assert len(nt.Trajectories.load(tmp_path / "none")) == 0


def test_merging_keeps_the_bars_once(eurusd, bars, passes):
    later = nt.collect(
        "actions", eurusd[1300:1900], passes=5, length=50, lot=passes.rules.sizing.lot
    )
    merged = passes.merge(later, passes)
    assert (len(merged), len(merged.bars)) == (29, 900)
    assert_same(merged[:12], passes)
    for one in merged[12:17]:
        assert nt.backtest(one, eurusd, None, one.start, one.end).stats["net_profit"] == one.profit

    with pytest.raises(nt.InputError, match="settings differ"):
        passes.merge(nt.collect(None, bars, passes=1, lot=7))
    with pytest.raises(nt.InputError, match="of GBPUSD H1, not EURUSD H1"):
        passes.merge(nt.collect(None, bars.with_symbol("GBPUSD"), passes=1))
    with pytest.raises(nt.InputError, match="other bars"):
        passes.merge(nt.collect(None, bars.assign(close=bars.open), passes=1, into=passes[:0]))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("lengths", lambda lengths: lengths + 1),
        ("lengths", lambda lengths: lengths.astype(np.int32)),
        ("first", lambda first: first + 10**6),
        ("first", lambda first: first * 0),
        ("actions", lambda actions: actions * 3),
        ("actions", lambda actions: actions[:, :5]),
        ("money", lambda money: money * np.nan),
        ("final_equity", lambda equity: equity[1:]),
        ("bars/close", lambda close: close[:9]),
    ],
)
def test_an_inconsistent_file_is_refused(passes, tmp_path, name, change):
    stored = files._flat(passes.to_stored())
    arrays = stored.arrays | {name: change(stored.arrays[name])}
    files.write(
        tmp_path / "passes", files.Stored(stored.kind, stored.settings, arrays, stored.parts)
    )
    with pytest.raises(nt.InputError, match="as a trajectory file"):
        nt.Trajectories.load(tmp_path / "passes")


def test_a_cut_off_file_and_files_of_other_kinds_are_refused(passes, tmp_path):
    passes.save(path := tmp_path / "passes")
    assert nt.load(path).summary() == passes.summary()
    with pytest.raises(nt.InputError, match="nt.load opens"):
        nt.offline.Trajectories.load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(nt.InputError, match="cut off"):
        nt.Trajectories.load(path)


def test_a_kill_during_a_save_leaves_the_old_file(passes, tmp_path):
    passes.save(path := tmp_path / "passes")
    script = f"""
import os, neurotrade as nt
os.fsync = lambda file: (os.ftruncate(file, 100), os._exit(9))
nt.Trajectories.load({str(path)!r})[:2].save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert_same(nt.Trajectories.load(path), passes)


def recorded(bars, first=30, count=40):
    actions = nt.collect("actions", bars, passes=1, length=count, seed=first).actions
    accounts, observations, profit = play(bars, nt.Broker(spread=10), first, actions, 1, 1000)
    return (first, accounts, actions, profit), observations


@pytest.mark.parametrize(("kind", "header", "step"), [("cwbc", 8, 120), ("oppo", 12, 236)])
@pytest.mark.parametrize("timeframe", ["H1", "M1"])
def test_importing_a_bd_file(tmp_path, kind, header, step, timeframe):
    bars = nt.synthetic.random_walk(200, timeframe=timeframe, start="2023-01-02")
    written, observations = zip(recorded(bars), recorded(bars, 101, 25), strict=True)
    (path := tmp_path / "file.bd").write_bytes(bd_file(bars, written, kind))
    assert path.stat().st_size == 4 + 2 * header + 65 * step

    imported = nt.Trajectories.read_bd(path, bars)
    assert str(imported.rules.sizing) == "up to 1 lots with stops of up to 1,000 points"
    assert imported.contexts.shape[1] == (32 if kind == "oppo" else 0)
    for one, (first, accounts, _, profit), seen in zip(
        imported, written, observations, strict=True
    ):
        assert one.start == bars.time[first]
        np.testing.assert_allclose(one.observations, seen, rtol=1e-5, atol=1e-9)
        changes = np.diff(accounts[:, 1]) / accounts[:-1, 1]
        np.testing.assert_allclose(one.rewards[:-1, 0], changes, rtol=1e-5)
        assert one.profit == pytest.approx(profit if kind == "oppo" else accounts[-1, 1] - 10_000)


@pytest.fixture(scope="module")
def content(bars):
    return bd_file(bars, [recorded(bars, 100, 120)[0]], "cwbc")


def test_a_bd_file_needs_its_own_bars(bars, content, tmp_path):
    (path := tmp_path / "CWBC.bd").write_bytes(content)
    same_period = bars[100:220]
    assert nt.Trajectories.read_bd(path, same_period)[0].end == same_period.time[-1]
    assert nt.CWBC(**SMALL).fit(same_period, trajectories=path).rules.sizing.stop_points == 1000
    with pytest.warns(nt.NeurotradeWarning, match="earlier steps are left out"):
        nt.Trajectories.read_bd(path, bars[150:])

    other_symbol = nt.synthetic.random_walk(len(bars)).assign(time=bars.time)
    for wrong, message in [
        (bars[:200], "past the end"),
        (bars[300:], "passes end before"),
        (bars[np.arange(len(bars)) != 150], "stop following"),
        (other_symbol, "of the same symbol"),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.Trajectories.read_bd(path, wrong)


@given(data=st.data())
def test_a_damaged_bd_file_is_refused_or_stays_usable(bars, content, tmp_path, data):
    path, place = tmp_path / "CWBC.bd", 4 * data.draw(st.integers(0, len(content) // 4 - 1))
    for cut in (content[:place], content + b"\0"):
        path.write_bytes(cut)
        with pytest.raises(nt.InputError, match="cut off"):
            nt.Trajectories.read_bd(path, bars)

    word = data.draw(st.sampled_from([b"\xff\xff\xff\x7f", b"\xff\xff\x7f\x7f", b"\0\0\0\x80"]))
    path.write_bytes(content[: place % 252] + word + content[place % 252 + 4 :])
    try:
        imported = nt.Trajectories.read_bd(path, bars)
    except nt.InputError:
        return
    assert np.isfinite(imported[0].observations).all()
