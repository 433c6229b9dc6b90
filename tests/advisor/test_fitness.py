"""The objective against the back-test, and the back-test against a plain reference."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advisor_reference as reference
import neurotrade as nt
from neurotrade.runtime.opencl import choose
from neurotrade.strategies.advisor.search import SCORES
from nn.opencl_cases import simulated

pytestmark = pytest.mark.filterwarnings("ignore:No trades")

HIDDEN = st.sampled_from(["1", "1|1", "1|1|1", "2|1", "1|3", "4|6|2", "7|1|1", "13|5"])
HOURS = st.sampled_from([(3, 12), (0, 24), (22, 6), (20, 0), (5, 6), (1, 24)])
COSTS = st.fixed_dictionaries(
    {
        "spread": st.none() | st.integers(0, 40),
        "slippage": st.integers(0, 3),
        "commission": st.tuples(*[st.sampled_from([0, 2.25, 3.5])] * 2),
        "swap": st.none() | st.tuples(st.floats(-20, 20), st.floats(-20, 20)),
        "swap_unit": st.sampled_from(["points", "money", "percent"]),
        "hedging": st.booleans(),
    }
)


@pytest.fixture(scope="module")
def markets(shared):
    names = ["EURUSD_H1_mt5_2022-2024", "USDJPY_H1_dukascopy_2024", "XAUUSD_H1_resampled_2023-2024"]
    names += ["EURGBP_H1_mt5_2022-2024", "GBPUSD_H1_mt5_2022-2024"]
    return {name[:6]: nt.read_bars(shared / f"data/{name}.csv.gz") for name in names}


def market_and_broker(markets, symbol, costs):
    conversion = markets["GBPUSD"] if symbol == "EURGBP" else None
    return markets[symbol], nt.Broker(symbol, 10**7, conversion=conversion, **costs)


def backtested(model, population, bars, broker):
    figures = []
    for weights in population:
        model.weights = weights
        stats = nt.backtest(model, bars, broker).stats
        figures.append(stats[model.score] if stats["total_trades"] else 0)
    return figures


def test_inputs_match_the_article(eurusd):
    for window in (1, 3, 7):
        inputs = nt.MLPAdvisor(window=window).inputs(eurusd[:200])
        np.testing.assert_allclose(inputs, reference.inputs(eurusd[:200], window), atol=1e-6)


def test_worked_example_of_the_price_inputs():
    prices = np.array([[1.1] * 4] * 20 + [[1.1, 1.102, 1.099, 1.101], [1.101, 1.104, 1.1, 1.103]])
    inputs = nt.MLPAdvisor(window=2).inputs(nt.Bars(3600 * np.arange(22), *prices.T))
    assert inputs[-1].reshape(2, 6)[:, :4].ravel() == pytest.approx(
        [0.2, -1, -0.6, -0.2, 1, -0.6, -0.2, 0.6], abs=1e-6
    )
    assert inputs[19].tolist() == [0, 0, 0, 0, 1, 0] * 2  # a flat window


def test_worked_example_of_the_fitness():
    """Long at 8:00, reversed at 10:00 and closed at 12:00: 40 + 90 points after the spread."""
    opens = np.array([1.1] * 33 + [1.101, 1.1005, 1.099, 1.0995, 1.0995])
    signal = np.array([0] * 31 + [1, 0, -1, -1, 1, 0, 0])
    bars = nt.Bars(3600 * np.arange(38), *[opens] * 4, extra={"signal": signal})
    model = nt.MLPAdvisor("1", window=1, hours=(8, 12), lot=1, features="signal")
    follow_signal = [0, 0, 0, 0, 0, 0, 0, 5, 0, 5]
    assert model.objective(bars, nt.Broker("EURUSD", spread=10))([follow_signal]) == [130]


@given(
    hidden=HIDDEN, hours=HOURS, threshold=st.sampled_from([0, 0.5, 0.9]), seed=st.integers(0, 999)
)
def test_positions_follow_the_rules(isa, eurusd, hidden, hours, threshold, seed):
    bars, model = eurusd[seed : seed + 150], nt.MLPAdvisor(hidden, hours=hours, threshold=threshold)
    model.weights = reference.population(model, 1, seed)[0] / (1 + seed % 3)
    outputs = reference.network(model.layers, model.weights, reference.inputs(bars, 3))[:, 0]
    np.testing.assert_allclose(model.predict(bars), outputs, atol=1e-4)
    expected = 0.01 * reference.sides(outputs, bars, hours, threshold)
    assert nt.backtest(model, bars).ledger.positions.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("tail", "side"), [((3, 0, 0, 5), 1), ((3, 5, -3, 0), -1), ((0, 0, 0, 5), 0)]
)
def test_a_zero_weight_gives_a_constant_signal(eurusd, tail, side):
    model = nt.MLPAdvisor(hours=(0, 24))
    model.weights = [*np.linspace(-5, 5, 19), *tail]
    assert set(nt.backtest(model, eurusd[:200], start=20).ledger.positions) == {side * 0.01}


@pytest.mark.parametrize("symbol", ["EURUSD", "USDJPY", "XAUUSD", "EURGBP"])
@given(
    hidden=HIDDEN,
    hours=HOURS,
    costs=COSTS,
    lot=st.sampled_from([0.01, 0.29, 1.13]),
    count=st.integers(60, 700),
    seed=st.integers(0, 4_000),
)
def test_equals_the_backtest_to_the_cent(markets, symbol, hidden, hours, costs, lot, count, seed):
    bars, broker = market_and_broker(markets, symbol, costs)
    bars, model = bars[seed : seed + count], nt.MLPAdvisor(hidden, hours=hours, lot=lot)
    population = reference.population(model, 3, seed)
    values = model.objective(bars, broker)(population)
    assert values.tolist() == backtested(model, population, bars, broker)


@pytest.mark.parametrize("samples", [1, 5, 63, 64, 65, 128, 129])
def test_histories_that_do_not_fill_a_vector(isa, eurusd, samples):
    model = nt.MLPAdvisor("4|2", hours=(0, 24))
    bars, population = eurusd[: model.warmup + samples], reference.population(model, 70)
    assert model.objective(bars)(population).tolist() == backtested(model, population, bars, None)


@pytest.mark.parametrize("score", SCORES)
@given(
    hours=HOURS,
    costs=COSTS,
    stops=st.tuples(*[st.none() | st.integers(60, 400)] * 2),
    seed=st.integers(0, 4_000),
)
def test_other_scores_and_stops_equal_the_backtest(markets, score, hours, costs, stops, seed):
    bars, broker = market_and_broker(markets, "USDJPY", costs)
    bars = bars[seed : seed + 300]
    model = nt.MLPAdvisor(hours=hours, score=score, stop_loss=stops[0], take_profit=stops[1])
    population = reference.population(model, 2, seed)
    values = model.objective(bars, broker)(population)
    np.testing.assert_allclose(values, backtested(model, population, bars, broker), rtol=1e-9)


def random_case(markets, seed):
    """Bars, a broker and a model. Some accounts are so small that the margin rules fire."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    costs = {
        "spread": pick(None, 0, 25),
        "slippage": pick(0, 2),
        "commission": pick(0, (2.25, 3.5)),
        "commission_pct": pick(0, 0.003),
        "swap": pick(None, (-17.3, 6.1), (4.4, -250)),
        "hedging": pick(True, False),
        "stops_level": pick(0, 0, 120),
        "stop_out": pick(50, 50, 0, 100),
    }
    bars, broker = market_and_broker(markets, pick("EURUSD", "USDJPY", "XAUUSD", "EURGBP"), costs)
    broker = broker.replace(deposit=pick(10**6, 10**4, 10**4, 900), leverage=pick(500, 100, 30))
    bars = bars[(first := random.integers(4_000)) : first + random.integers(150, 900)]
    if pick(False, False, True):  # each of the four prices has its own spread
        prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
        asks = {f"ask_{n}": p * random.uniform(1, 1.0003, len(p)) for n, p in prices.items()}
        bars = nt.Bars(bars.seconds, *prices.values(), extra=asks)
    stop_loss = pick(None, 150, 900, "0.4atr", "3atr", "2atr(100)")
    sizing = pick({}, {"lot": 0.29}, {"risk": pick(0.001, 0.01, 0.05)} if stop_loss else {})
    model = nt.MLPAdvisor(
        hours=pick((3, 12), (0, 24), (0, 24), (22, 6), (1, 24)),
        score=pick(*SCORES),
        stop_loss=stop_loss,
        take_profit=pick(None, 200, "1atr") if stop_loss else pick(200, "4atr"),
        **sizing,
    )
    return bars, broker, model


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seeds", np.arange(120).reshape(4, -1))
def test_traced_courses_equal_the_backtest(markets, seeds):
    for seed in seeds:
        bars, broker, model = random_case(markets, seed)
        population = reference.population(model, 6, seed)
        population[::2, -4:] = 0, 3, 0, 5  # so that these trade on both sides
        population[-1] = population[0]  # a repeated history is looked up
        values = model.objective(bars, broker)(population)
        expected = backtested(model, population, bars, broker)
        noise = 0 if model.score == "net_profit" else 1e-14  # the report divides dollars, not cents
        np.testing.assert_allclose(values, expected, noise, err_msg=f"seed {seed}")


def test_no_trades_score_zero_and_the_objective_pickles(eurusd):
    model = nt.MLPAdvisor()
    objective, population = model.objective(eurusd[:500]), reference.population(model, 5)
    assert objective(np.zeros((1, 23))) == [0]
    assert (pickle.loads(pickle.dumps(objective))(population) == objective(population)).all()


@pytest.fixture(params=["CPU", "GPU"])
def shaped_opencl(request, opencl, monkeypatch):
    """The device passes for either kind, and so gets the kernels in that kind's shape."""
    queue = choose(opencl)
    monkeypatch.setattr(queue, "info", queue.info._replace(kind=request.param))
    monkeypatch.setattr(queue, "_kernels", built := {})
    yield opencl
    (source,) = {source for source, name in built if name == "find_signals"}
    assert ("#define GROUP 1\n" in source) == (request.param == "CPU")


@pytest.mark.parametrize(
    ("symbol", "hidden", "hours"),
    [("USDJPY", "1|1", (0, 24)), ("EURUSD", "1|1", (3, 12)), ("EURGBP", "4|6|2", (22, 6))],
)
def test_opencl_agrees_with_the_cpu(markets, shaped_opencl, symbol, hidden, hours):
    bars, broker = market_and_broker(markets, symbol, {"commission": 3.5, "slippage": 1})
    model = nt.MLPAdvisor(hidden, hours=hours, lot=0.37)
    population = reference.population(model, 67)
    population[0], population[1, 1:] = 0, population[1, 1:] / 8  # none, and few signals
    on_cpu = model.objective(bars, broker)(population)
    on_device = model.replace(device=shaped_opencl).objective(bars, broker)(population)
    assert (on_cpu == on_device).mean() > 0.9
    for weights in population[on_cpu != on_device]:
        model.weights = weights
        assert np.nanmin(np.abs(np.abs(model.predict(bars)) - model.threshold)) < 1e-5


def test_the_fitness_of_an_opencl_fit_is_the_backtests(eurusd, opencl):
    model = nt.MLPAdvisor(device=opencl, population=200, evaluations=2_000).fit(eurusd[:2_000])
    assert model.fitness == nt.backtest(model, eurusd[:2_000]).stats["net_profit"] > 0


def test_oclgrind_finds_no_fault_in_searches_that_go_in_step():
    script = """
import neurotrade as nt
bars = nt.synthetic.planted(420)
for hidden in "1|1", "4|6|2", "14|9":
    model = nt.MLPAdvisor(hidden, population=7, evaluations=14, hours=(0, 24))
    walks = [nt.walk_forward(model.replace(device=d), bars, train="9d", every=90) for d in DEVICES]
    print(*({tuple(fold.model.history) for fold in walk.folds} for walk in walks), sep="\\n")
"""
    options = "--data-races", "--uniform-writes", "--local-mem-size", "32768"
    quiet = "import warnings; warnings.simplefilter('ignore'); DEVICES = 'cpu', 'opencl'"
    lines = simulated(quiet + script, *options).splitlines()
    assert len(lines) == 6
    assert lines[::2] == lines[1::2]
