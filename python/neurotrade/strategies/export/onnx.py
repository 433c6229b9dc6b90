"""Every model as one ONNX file, with its scaling inside and its layout in the metadata."""

import functools
import itertools
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from neurotrade._core.rollout import SCALED_LIMIT
from neurotrade.market import times
from neurotrade.nn.onnx_graph import OnnxGraph
from neurotrade.nn.onnx_ops import add_network
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import files
from neurotrade.strategies.advisor.advisor import MLPAdvisor
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.rules import ACTIONS
from neurotrade.strategies.classifier.autoencoder import Autoencoder
from neurotrade.strategies.classifier.classifier import Classifier
from neurotrade.strategies.model import Model

_CLASSIFIER_REACH = 5  # as in cpp/classifier/inputs.hpp
_OBSERVATION = (
    *("close - open", "high - open", "low - open", "volume / 1000"),
    *("rsi", "cci", "atr", "macd", "macd signal"),
    *("balance / last balance - 1", "equity / last balance", "equity / last equity - 1"),
    *("long lots", "short lots", "long profit / last balance", "short profit / last balance"),
    "sum(profit - abs(profit) * age in hours / 10) / last balance",
    *("sin(2 pi time / 365 days)", "cos(2 pi time / 30 days)"),
    *("sin(2 pi time / 7 days)", "sin(2 pi time / 1 day)"),
    *(f"last action {place}" for place in range(ACTIONS)),
)

Facts = dict[str, Any]


def write(model: Model, path: files.PathLike) -> None:
    graph = OnnxGraph()
    facts = _add(model, graph)
    if seen := model.training:
        period = " to ".join(map(times.format_time, (seen.start, seen.end)))
        facts |= {"symbol": seen.symbol, "timeframe": times.timeframe_name(seen.timeframe)}
        facts |= {"digits": seen.digits, "trained on": period}
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in facts.items()}
    graph.save(path, model.kind, texts)


@functools.singledispatch
def _add(model: Model, graph: OnnxGraph) -> Facts:
    """Put the model into the graph, and return the settings that a user of the file needs."""
    raise NotImplementedError


@_add.register
def _add_advisor(model: MLPAdvisor, graph: OnnxGraph) -> Facts:
    columns = ("high", "low", "open", "close", "stochastic", "rsi", *model.features)
    bars = graph.input(
        "bars",
        (1, model.window, len(columns)),
        f"The last {model.window} closed bars, oldest first, each as {_listed(columns)}. Subtract "
        "the last close from every price before it becomes a float32.",
    )
    prices, others = graph.slice(bars, 0, 4), graph.slice(bars, 4, len(columns))
    highest = graph("ReduceMax", graph.slice(bars, 0, 1))
    lowest = graph("ReduceMin", graph.slice(bars, 1, 2))
    span = graph("Sub", highest, lowest)
    per_price = graph("Where", graph("Greater", span, 0), graph("Div", 2, span), 0)
    middle = graph("Mul", graph("Add", highest, lowest), 0.5)
    prices = graph("Mul", graph("Sub", prices, middle), per_price)
    centre, reach = (np.append([50, 50], values) for values in model.feature_range)
    others = graph("Div", graph("Sub", others, centre), reach)
    x = graph.reshape(graph("Clip", graph("Concat", prices, others, axis=2), -1, 1), (1, -1))
    graph.output(
        "output",
        add_perceptron(graph, model, x),
        (1, 1),
        "Buy above the threshold, sell below minus the threshold, and hold in between. Be flat "
        "in the bars that open outside the hours.",
    )
    names = ("threshold", "hours", "rsi_period", "rsi_price", "stochastic")
    return {name: getattr(model, name) for name in names} | _order(model)


def add_perceptron(graph: OnnxGraph, model: MLPAdvisor, x: str) -> str:
    weights = model.weights / 2  # a neuron gives tanh(sum / 2)
    for inputs, neurons in itertools.pairwise(model.layers):
        layer, weights = np.split(weights, [neurons * (inputs + 1)])
        layer = layer.reshape(neurons, inputs + 1)
        x = graph("Tanh", graph("Gemm", x, layer[:, 1:].T, layer[:, 0]))
    return x


@_add.register
def _add_classifier(model: Classifier, graph: OnnxGraph) -> Facts:
    chances, shape = add_network(graph, model.network, _window(graph, model), model.layout.shape)
    graph.output(
        "chances",
        chances,
        (1, *shape),
        "That the next bar is [neither, buy, sell]. The likelier of buy and sell is a signal if it "
        "reaches the threshold or, without one, passes neither. Hold until the opposite signal.",
    )
    return {"threshold": model.threshold, **vars(model.layout.periods)} | _order(model)


@_add.register
def _add_autoencoder(model: Autoencoder, graph: OnnxGraph) -> Facts:
    encoder = Sequential(model.network.layers[: model.encoder_layers + 1])
    means, shape = add_network(graph, encoder, _window(graph, model), model.layout.shape)
    graph.output("latent", means, (1, *shape), "The means that describe the window.")
    return dict(vars(model.layout.periods))


def _window(graph: OnnxGraph, model: Classifier | Autoencoder) -> str:
    layout = model.layout
    bars = graph.input(
        "bars",
        (1, *layout.shape),
        f"The last {layout.window} closed bars, oldest first, each as {_listed(layout.columns)}.",
    )
    return _scaled(graph, bars, *model.scaling, _CLASSIFIER_REACH)


@_add.register
def _add_agent(model: Agent, graph: OnnxGraph) -> Facts:
    policy, rules = model.policy, model.rules
    scaling, columns = policy.scaling, (*_OBSERVATION, *rules.features)
    observation = graph.input(
        "observation",
        (1, len(columns)),
        f"Of the closed bar and of the account at the next open: {_listed(columns)}. Only the "
        "columns used count, and the others may be 0.",
    )
    seen = graph.gather(observation, scaling.columns)
    x = _scaled(graph, seen, scaling.mean, scaling.scale, SCALED_LIMIT)
    step = graph("Concat", x, policy.condition[None], axis=1)
    shape = 1, len(scaling.columns) + len(policy.condition)
    action, _ = add_network(graph, policy, step, shape, carry=True)
    graph.output(
        "action",
        graph("Clip", action, 0, 1),
        (1, ACTIONS),
        "Volume, take profit and stop loss to buy, then the same to sell. Take the smaller volume "
        "off both. Volumes are shares of the lot, and stops of the widest stop.",
    )
    used = scaling.columns[scaling.scale != 0].tolist()
    return {"columns used": used, **rules.sizing._asdict(), **vars(rules.periods)}


def _scaled(graph: OnnxGraph, x: str, mean: Any, factor: Any, reach: float) -> str:
    return graph("Clip", graph("Mul", graph("Sub", x, mean), factor), -reach, reach)


def _order(model: Any) -> Facts:
    long = model.stream().decisions[1]
    return {"lot": long.lots, "stop_loss": long.stop_loss, "take_profit": long.take_profit}


def _listed(columns: Iterable[str]) -> str:
    return json.dumps(list(columns), ensure_ascii=False)
