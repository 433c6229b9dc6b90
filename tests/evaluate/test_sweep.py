import csv
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
import tiny_models as tiny
from neurotrade.evaluate.sweeps import overfitting, plan
from neurotrade.strategies.fingerprint import fingerprint

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test

PLANTED = nt.synthetic.planted(4_000)
NOISE = nt.synthetic.random_walk(4_000, 1, symbol="GBPUSD")


class Follow(nt.Strategy):
    """Follows the move of `lag` bars ago, with some noise. It notes each fit in the file `log`."""

    retrain_every = 100_000

    def __init__(self, lag=1, seed=0, mishap=None, log=None):
        self.lag, self.seed, self.mishap, self.log = lag, seed, mishap, log

    def fit(self, bars, broker=None):
        if self.log:
            with open(self.log, "a") as file:
                print(os.getpid(), nt.get_threads(), len(bars), file=file)
        if self.mishap == "error":
            raise RuntimeError("it broke")
        if self.mishap == "error in the holdout" and bars.seconds[-1] >= PLANTED.seconds[3_199]:
            raise RuntimeError("it broke late")
        if self.mishap == "crash":
            os._exit(1)
        if self.mishap == "interrupt":
            raise KeyboardInterrupt
        return self

    def run(self, simulation, stop):
        bars = simulation.bars
        moves = np.append(np.zeros(self.lag - 1), bars.close - bars.open)[: len(bars)]
        noise = np.random.default_rng(self.seed).normal(0, 0.001, len(bars))
        lots = 0.01 * np.sign(moves + noise) * (self.mishap != "idle")
        simulation.follow(lots[simulation.cursor - 1 : stop - 1])


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


def sweep(grid, markets=PLANTED, strategy=None, **options):
    usual = {"jobs": 1, "out": tempfile.mkdtemp(dir=".")}
    return nt.sweep([strategy or Follow()], grid, markets, **usual | options)


def fits(log):
    return [tuple(map(int, line.split())) for line in Path(log).read_text().splitlines()]


def test_the_planted_edge_wins_and_holds():
    result = sweep({"lag": [9, 1, 7], "seed": range(3)}, {"A": NOISE, "B": PLANTED})
    assert result.ranking.loc[1, ["settings", "market"]].tolist() == ["lag=1", "B"]
    assert result.verdict.sentence.startswith("An edge: the winner of 18 trials made")
    assert result.overfitting < 0.05
    assert "#1 Follow (lag=1) on B" in repr(result)
    medians = result.trials.groupby("rank")["sharpe_ratio"].median()
    assert medians.tolist() == result.ranking["median_sharpe"].tolist() == sorted(medians)[::-1]

    best = result.trials.query("rank == 1").set_index("seed")["sharpe_ratio"]
    assert best[result.winner.seed] == best.median()
    alone = nt.walk_forward(result.winner, PLANTED[:3_200], train=1_600)
    assert alone.stats["sharpe_ratio"] == best.median()
    held_out = nt.walk_forward(result.winner, PLANTED, train=1_600, start=3_200)
    assert result.holdout.trades.equals(held_out.trades)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_the_holdout_has_no_say_in_the_ranking():
    other = PLANTED.assign(close=np.append(PLANTED.close[:3_200], PLANTED.open[3_200:]))
    grid = {"lag": [1, 2, 3], "seed": [0, 1]}
    pd.testing.assert_frame_equal(sweep(grid).trials, sweep(grid, other).trials)


def test_markets_are_tested_on_common_dates():
    markets = {"early": PLANTED[:3_500], "late": NOISE[500:]}
    result = sweep({}, markets, train=1_000, holdout="14d")
    assert result.selection[0] == NOISE.seconds[1_500]
    assert result.holdout.bars.seconds[-1] == PLANTED.seconds[3_499]
    assert len(result.holdout.bars) == 240


def test_a_rerun_does_only_what_is_new_and_counts_everything(tmp_path):
    log = tmp_path / "log"
    options = {"strategy": Follow(log=str(log)), "out": tmp_path / "runs"}
    first = sweep({"lag": [1, 2]}, **options)
    assert len(fits(log)) == 3  # two trials and one holdout
    again = sweep({"lag": [1, 2]}, **options)
    assert (len(fits(log)), again.reused, again.looks) == (3, 2, 1)
    assert again.verdict == first.verdict
    assert again.holdout.deals.equals(first.holdout.deals)

    wider = sweep({"lag": [1, 3, 4]}, **options)
    assert (len(fits(log)), wider.verdict.trials, wider.looks) == (5, 4, 1)
    assert "4 ever made in the folder" in repr(wider)
    other_winner = sweep({"lag": [2]}, **options)
    assert other_winner.looks == 2
    assert other_winner.verdict.p_value == nt.assess(other_winner.holdout, trials=2).p_value
    assert sweep({"lag": [1]}, broker=nt.Broker(spread=20), **options).reused == 0
    assert sweep({"lag": [1]}, PLANTED.assign(high=PLANTED.high + 1e-5), **options).reused == 0


def test_trials_that_saw_a_later_holdout_count_as_looks(tmp_path):
    sweep({"lag": [1, 2, 3]}, out=tmp_path, holdout=100)
    assert sweep({"lag": [1]}, out=tmp_path, holdout=1_000).looks == 3 + 1 + 1


def test_a_verdict_says_when_earlier_sweeps_have_changed_it(tmp_path):
    options = {"grid": {"seed": [0, 1]}, "holdout": 120, "out": tmp_path}
    alone = sweep(**options).verdict
    assert alone.edge
    assert "earlier sweeps" not in alone.sentence
    sweep({"seed": range(20)}, NOISE, holdout=50, out=tmp_path)
    later = sweep(**options).verdict
    assert not later.edge
    assert f'{tmp_path} count too. Without them, the verdict would be "edge"' in later.sentence


def test_a_good_holdout_does_not_redeem_a_winner_that_luck_explains():
    split = 3_200
    noise = nt.synthetic.random_walk(4_000)
    lift = noise.close[split - 1] - PLANTED.open[split]
    prices = (
        np.append(getattr(noise, name)[:split], (getattr(PLANTED, name)[split:] + lift).round(5))
        for name in ("open", "high", "low", "close")
    )
    result = sweep({"seed": range(9)}, nt.Bars(noise.time, *prices, symbol="EURUSD"))
    assert nt.assess(result.holdout).edge
    assert not result.verdict.edge


def test_a_short_holdout_leaves_open_only_what_the_ranking_did():
    options = {"grid": {"seed": range(9)}, "train": 100, "holdout": 50}
    assert sweep(markets=PLANTED, **options).verdict.outcome == "too little data"
    assert sweep(markets=NOISE[:2_000], **options).verdict.outcome == "too little data"
    lost = sweep(markets=NOISE, **options).verdict.sentence
    assert lost.startswith("No evidence of an edge: the winner of 9 trials did no better than luck")


def test_a_damaged_trial_is_made_again(tmp_path):
    first = sweep({"lag": [1, 2]}, out=tmp_path)
    next((tmp_path / "trials").iterdir()).write_bytes(b"cut off")
    again = sweep({"lag": [1, 2]}, out=tmp_path)
    assert (again.reused, again.verdict) == (1, first.verdict)


def test_ctrl_c_keeps_the_finished_trials_and_leaves_the_holdout(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        sweep({"mishap": [None, "interrupt"], "seed": [0, 1]}, out=tmp_path)
    assert not list((tmp_path / "holdouts").iterdir())
    assert sweep({"seed": [0, 1]}, out=tmp_path).reused == 2


def test_by_default_every_trial_and_look_is_kept_and_counted():
    with pytest.raises(RuntimeError, match="it broke late") as raised:
        nt.sweep(Follow(mishap="error in the holdout"), {"seed": [0, 1]}, PLANTED, jobs=1)
    assert "kept in runs" in raised.value.__notes__[0]
    first, second = (nt.sweep(Follow(lag), None, PLANTED, jobs=1) for lag in (1, 2))
    assert (first.verdict.trials, first.looks, second.verdict.trials, second.looks) == (3, 1, 4, 2)


def test_a_donor_that_saw_the_ranking_dates_is_not_ranked():
    bars = PLANTED[:800]
    early, late = (tiny.untrained("autoencoder", features=()).fit(bars[:n]) for n in (320, 330))
    model = nt.Classifier(epochs=1, device="cpu")
    with pytest.warns(nt.NeurotradeWarning, match="1 of the 2 trials failed.* has seen 10 of"):
        result = sweep({"donor": [late, early]}, bars, model)
    assert result.winner.donor.training == early.training
    assert result.trials["settings"].str[-6:].tolist() == ["... #1", "... #2"]


@pytest.mark.parametrize("kind", ["classifier", "cwbc", "oppo"])
@pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")  # about so brief a training
def test_the_networks_are_swept_and_reported(kind, tmp_path):
    arguments = {"seed": [0, 1]}, tiny.with_trend(PLANTED[:600]), tiny.untrained(kind)
    first, again = (sweep(*arguments, out=tmp_path) for _ in range(2))
    assert (again.reused, again.failures, again.looks) == (2, [], 1)
    assert first.trials["net_profit"].nunique() == 2
    assert again.holdout.deals.equals(first.holdout.deals)
    assert "Training of the newest model" in nt.report(again).html


def test_failing_trials_are_reported_and_the_rest_finish():
    with pytest.warns(nt.NeurotradeWarning, match="2 of the 4 trials failed.*it broke"):
        result = sweep({"mishap": ["idle", "error", "crash", None]}, NOISE, jobs=2)
    assert "worker process died" in result.failures[1]
    assert result.ranking["settings"].tolist() == ["mishap=None", "mishap=idle"]
    with pytest.raises(nt.InputError, match="Every trial failed.*it broke"):
        sweep({"mishap": "error"})


def test_workers_give_the_same_results_on_one_thread_each(tmp_path):
    log, advisor = tmp_path / "log", nt.MLPAdvisor(evaluations=200)
    arguments = [Follow(log=str(log)), advisor], {"seed": range(3), "window": [2]}, PLANTED
    two = nt.sweep(*arguments, every=800, jobs=2)
    assert {threads for pid, threads, _ in fits(log) if pid != os.getpid()} == {1}
    pd.testing.assert_frame_equal(
        two.trials, nt.sweep(*arguments, every=800, jobs=1, out="b").trials
    )


def test_the_winning_model_is_kept(tmp_path):
    arguments = nt.MLPAdvisor(evaluations=200), {"seed": range(2)}, PLANTED
    first, again = (nt.sweep(*arguments, every=800, jobs=1, out=tmp_path) for _ in range(2))
    assert np.array_equal(nt.load(first.model_file).weights, first.holdout.model.weights)
    assert np.array_equal(again.holdout.model.weights, first.holdout.model.weights)
    moved = first.model_file.rename(tmp_path / "deployed")
    later = nt.sweep(*arguments, every=800, jobs=1, out=tmp_path)
    assert (later.model_file.read_bytes(), later.looks) == (moved.read_bytes(), 1)


def test_a_users_subclass_is_not_saved_as_the_model_that_it_changes():
    class Contrary(nt.MLPAdvisor):
        def run(self, simulation, stop):
            Follow().run(simulation, stop)

    assert sweep({}, strategy=Contrary(evaluations=50), every=5_000).model_file is None


def test_a_formula_stays_text(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", " +1", "a;=1"]
    sweep({}, dict.fromkeys(names, NOISE), out=tmp_path)
    for table in ("trials.csv", "ranking.csv"):
        with (tmp_path / table).open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert {row["market"] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-2+3", "' +1", "a;'=1"}
        assert float(rows[0]["net_profit"]) < 0


def test_the_fingerprint_follows_the_users_code():
    def printed(source):
        names = {"__name__": "user", "nt": nt}
        exec(textwrap.dedent(source), names)
        return fingerprint(names["Rule"]())

    source = """
        PERIOD, UNUSED = 20, 1
        class Helper:
            def update(self, close): return close > PERIOD
        class Rule(nt.Strategy):
            lot = 0.01
            def stream(self): return Helper()
    """
    assert printed(source) == printed("\n" + source.replace("20, 1", "20, 2"))
    for old, new in (("20", "30"), (">", "<"), ("0.01", "0.02")):
        assert printed(source) != printed(source.replace(old, new))
    trained = (nt.MLPAdvisor(evaluations=50).fit(bars) for bars in (PLANTED, NOISE))
    assert len({fingerprint({"inner": model}) for model in trained}) == 2
    assert fingerprint(lambda x: x + 1) != fingerprint(lambda x: x + 2)


def test_overfitting_equals_a_plain_reference():
    gains = np.random.default_rng(0).normal(size=(5, 160)) + np.arange(5)[:, None] / 30
    sums = [overfitting.slice_sums(row, np.arange(160), 0, 160)[None] for row in gains]
    ranks = []
    for half in itertools.combinations(range(16), 8):
        chosen = np.isin(np.arange(160) // 10, half)
        here, there = (
            g.mean(axis=1) / g.std(axis=1) for g in (gains[:, chosen], gains[:, ~chosen])
        )
        ranks.append(1 + np.sum(there > there[here.argmax()]))
    probability, later = overfitting.cross_validate(sums)
    assert probability == pytest.approx(np.mean((np.sign(np.array(ranks) - 3) + 1) / 2))
    assert later[0] == pytest.approx(np.mean(ranks))
    assert overfitting.cross_validate([sums[0]] * 4)[0] == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {"lags": [1]}}, "Did you mean 'lag'"),
        ({"grid": {"lag": []}}, "no value for lag"),
        ({"grid": {"seed": range(10**12)}}, "limit of 100,000 trials"),
        ({"strategy": Follow}, "Pass a strategy"),
        ({"strategy": nt.Autoencoder()}, "does not trade"),
        ({"strategy": SimpleNamespace(run=None), "grid": {"lag": [1]}}, "no settings"),
        ({"holdout": "10y"}, "too few bars"),
        ({"train": 3_900}, "too few bars"),
        ({"markets": {"a": PLANTED[:100], "b": PLANTED[200:]}}, "no dates in common"),
        ({"markets": {"a": PLANTED}, "broker": {"b": nt.Broker()}}, "no broker for"),
        ({"markets": {"a": PLANTED, "b": NOISE}, "broker": nt.Broker("EURUSD")}, "GBPUSD as EUR"),
        ({"every": "often"}, "^'often' is not a duration"),
        ({"out": 5}, "out must"),
        ({"out": __file__}, "Cannot keep a sweep"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(nt.InputError, match=message):
        sweep(**{"grid": {}} | arguments)


def test_the_command(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    PLANTED.to_frame().to_csv("EURUSD_H1.csv")
    words = "sweep mlp EURUSD_H1.csv --grid hours=0-24,3-12 --evaluations 500 --seeds 2 "
    words += "--every 800 --jobs 1 --spread 5 --grid warm-start=FALSE"
    sentence = run(*words.split(), "--report", "runs/sweep.html").splitlines()[-1]
    answer = run.json(*words.split())
    assert (answer["reused"], answer["verdict"]["sentence"]) == (4, sentence)
    assert answer["winner"]["settings"]["hours"] == [0, 24]
    assert answer["winner"]["settings"]["evaluations"] == 500
    assert "only once" in run.refused(*words.split(), "--hours", "1-2")
    assert "Differences between seeds" in Path("runs/sweep.html").read_text("utf-8")
    assert "end in .html" in run.refused(*words.split(), "--out=.", "--report=EURUSD_H1.csv")
    assert "another folder" in run.refused(*words.split(), "--out=EURUSD_H1.csv")
    assert run.json("sweep", "MLP", *words.split()[1:])["reused"] == 4


def test_the_grid_of_the_command_takes_built_in_features(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    PLANTED.to_frame().to_csv("EURUSD_H1.csv")
    words = "sweep mlp EURUSD_H1.csv --evaluations 100 --seeds 1 --every 800 --jobs 1 --grid "
    trials = run.json(*(words + "features=[],macd(5,9),[rsi(7).on(H4),volume]").split())["trials"]
    assert [(trial["settings"], trial["error"]) for trial in trials] == [
        ("features=()", None),
        ("features=(macd(5, 9),)", None),
        ("features=(rsi(7).on('H4'), 'volume')", None),
    ]


def test_the_command_takes_a_users_rule(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for bars in (PLANTED, NOISE):
        bars.to_frame().to_csv(f"{bars.symbol}_H1.csv")
    source = """
        import neurotrade as nt
        class Rule(nt.Strategy):
            def __init__(self, side): self.side = side
            def stream(self): return print('Not in the JSON.') or self
            def update(self, open, close): return 0.01 * self.side * (1 if close > open else -1)
    """
    Path("swept_rule.py").write_text(textwrap.dedent(source))
    words = "sweep", "swept_rule.py:Rule", "GBPUSD_H1.csv", "EURUSD_H1.csv", "--jobs", 2
    assert "needs --grid side=" in run.refused(*words)
    winner = run.json(*words, "--grid", "side=-1,1")["winner"]
    assert (winner["market"], winner["settings"]) == ("EURUSD", {"side": 1})


@pytest.mark.parametrize(
    ("name", "status"),
    [("SIGTERM", 1)] if sys.platform == "win32" else [("SIGTERM", 143), ("SIGKILL", -9)],
)
def test_the_workers_end_with_the_command(name, status):
    PLANTED.to_frame().to_csv("EURUSD_H1.csv")
    source = """
        import os, threading
        import neurotrade as nt
        class Rule(nt.Strategy):
            def __init__(self, seed=0): self.seed = seed
            def stream(self):
                os.write(2, b"waiting %d\\n" % os.getpid())
                threading.Event().wait()
    """
    Path("endless.py").write_text(textwrap.dedent(source))
    words = "-m neurotrade sweep endless.py:Rule EURUSD_H1.csv --jobs 2"
    with subprocess.Popen(
        [sys.executable, *words.split()], stderr=subprocess.PIPE, text=True
    ) as command:
        lines = (line.split() for line in command.stderr if line.startswith("waiting"))
        workers = [int(next(lines)[1]) for _ in range(2)]
        command.send_signal(getattr(signal, name))
        try:
            # The pipe ends only when the last process that shares it has.
            _, said = command.communicate(timeout=600)
        except BaseException:
            for worker in workers:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
            raise
    assert command.returncode == status
    assert ("The same command continues" in said) == (status == 143)  # Windows kills at once


def test_a_cluster_without_workers_says_what_it_waits_for(monkeypatch):
    import distributed

    from neurotrade.evaluate.sweeps import cluster

    said, heard = [], threading.Event()
    monkeypatch.setattr(cluster, "_WATCH_SECONDS", 0.01)
    monkeypatch.setattr(cluster, "warn", lambda message: (said.append(message), heard.set()))
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **local) as ours,
        cluster.connect(address := ours.scheduler_address),
    ):
        ours.scale(0)
        assert heard.wait(600)
    (message,) = said
    assert f"waits for one. Start some with `dask worker {address}`" in message


def test_a_cluster_gives_the_local_results():
    import distributed

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    grid = {"lag": [1, 2], "mishap": [None, "error"]}
    with distributed.LocalCluster(
        n_workers=1, processes=False, threads_per_worker=1, **local
    ) as ours:
        with pytest.warns(nt.NeurotradeWarning, match="2 of the 4 trials failed"):
            remote, here = (sweep(grid, scheduler=at) for at in (ours.scheduler_address, None))
        assert ours.workers[0].state.executed_count == 4
    pd.testing.assert_frame_equal(remote.trials, here.trials)
    assert remote.verdict == here.verdict


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on loopback, and its two worker processes."""
    known = tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, *local, "--scheduler-file", known]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        single = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        workers = [start("worker", *single) for _ in range(2)]
        while not (known.exists() and known.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        yield json.loads(known.read_text())["address"], workers


class Fatal(Follow):
    """Ends the first worker that is given seed 3. No fit ends until both workers have begun one."""

    def fit(self, bars, broker=None):
        super().fit(bars, broker)
        while len({pid for pid, *_ in fits(Path(self.log))}) < 2:
            time.sleep(0.1)
        marker = Path(f"{self.log}.killed")
        if self.seed == 3 and not marker.exists():
            marker.touch()
            os._exit(1)
        return self


@pytest.mark.slow
def test_a_cluster_goes_on_though_a_worker_dies(cluster, tmp_path):
    import distributed

    address, workers = cluster
    with distributed.Client(address) as client:
        client.wait_for_workers(2)
    log = tmp_path / "log"
    strategies = [Fatal(log=str(log)), nt.MLPAdvisor(evaluations=200)]
    arguments = strategies, {"seed": range(6)}, PLANTED
    remote = nt.sweep(*arguments, every=800, scheduler=address)
    assert {pid for pid, *_ in fits(log)} - {os.getpid()} == {worker.pid for worker in workers}
    assert sum(worker.poll() is None for worker in workers) == 1
    local = nt.sweep(*arguments, every=800, jobs=1, out="local")
    pd.testing.assert_frame_equal(remote.trials, local.trials)
    assert remote.verdict == local.verdict


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")


@pytest.mark.slow
def test_a_cluster_reports_trials_that_fail_or_end_their_workers(no_retries, cluster):
    with pytest.warns(nt.NeurotradeWarning, match="2 of the 3 trials failed"):
        result = sweep({"mishap": ["error", None, "crash"]}, scheduler=cluster[0])
    assert "worker process died" in result.failures[1]


def test_seeds_that_change_nothing_are_one_trial(eurusd):
    markets = plan.plan_markets(eurusd[:1_000], None, None, None, None)
    strategies = [nt.Forecaster(), nt.Ensemble("forecaster"), nt.Forecaster("dense")]
    trials = plan.plan_trials(strategies, {"seed": range(3)}, markets)
    assert [trial.seed for trial in trials] == [0, 0, 0, 1, 2]
    models = (nt.Forecaster(seed=seed).fit(eurusd[:1_000]) for seed in (0, 1))
    np.testing.assert_array_equal(*(model.predict(eurusd[:1_100]) for model in models))
