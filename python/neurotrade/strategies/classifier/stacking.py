"""Layers as settings, and how they are put on top of a donor's."""

import ast
import contextlib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from neurotrade.nn.layers import VAE, Dense, Flatten, Layer
from neurotrade.nn.memory import Shape
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

Layers = str | int | Layer | Iterable[str | int | Layer]


def layer_texts(given: Layers) -> tuple[str, ...]:
    """Each layer as the call that makes it: a form that can be printed, compared and saved."""
    return tuple(map(repr, new_layers(given)))


def new_layers(given: Layers) -> list[Layer]:
    """From layers, sizes of dense ones, or text such as "LSTM(32), Dense(64, tanh), 16"."""
    if isinstance(given, str):
        return _parsed(given)
    if isinstance(given, int | Integral):
        return [Dense(given, "lrelu")]
    if isinstance(given, Iterable):
        return [layer for item in given for layer in new_layers(item)]
    if not isinstance(given, Layer):
        raise InputError(f'{given!r} is not a layer. Give a size, or text like "Dense(64, tanh)".')
    if given.weights:
        raise InputError(
            f"{given!r} has weights, but new layers start from random weights. To copy trained "
            "layers, give their model as the donor. For a new layer of the same shape, give "
            "repr(layer)."
        )
    if isinstance(given, VAE) and given.always_sample:
        raise InputError(
            "With always_sample, live decisions would differ from the back-test. Leave it out."
        )
    return [given.copy(frozen=False)]


def stacked(
    kept: Sequence[Layer], appended: Sequence[Layer], shape: Shape, seed: int
) -> Sequential:
    """A network for samples of `shape`. An appended dense layer sees all of the layer before."""
    layers: list[Layer] = []
    flowing = shape
    for place, layer in enumerate((*kept, *appended)):
        if place >= len(kept) and isinstance(layer, Dense) and len(flowing) > 1:
            layers.append(Flatten())
            flowing = layers[-1].plan(flowing)[0]
        layers.append(layer)
        with contextlib.suppress(InputError):  # `build` says the same, and names the layer
            flowing = layer.plan(flowing)[0]
    return Sequential(layers, "cpu", seed).build(shape)


def _parsed(text: str) -> list[Layer]:
    try:
        listed = ast.parse(f"[{text.replace('|', ',')}]", mode="eval").body
        return new_layers([_value(node) for node in getattr(listed, "elts", [listed])])
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(
            f"Cannot read the layers {text!r:.200} ({error}). Write them like "
            '"Dense(64, tanh), Dropout(0.2)", or as sizes, like "64, 32".'
        ) from None


def _value(node: ast.expr) -> Any:
    """Nothing is run but the layers' constructors."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return ast.literal_eval(node) if not isinstance(node, ast.Name) else _kind(node.id)()
    given = [_argument(argument) for argument in node.args]
    named = {str(keyword.arg): _argument(keyword.value) for keyword in node.keywords}
    return _kind(node.func.id)(*given, **named)


def _kind(name: str) -> Any:
    kinds = {known.lower(): kind for known, kind in Layer.kinds.items()}
    return kinds[checks.choice("layer", name, kinds)]


def _argument(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):  # an activation needs no quotes
        return {"true": True, "false": False}.get(node.id.lower(), node.id)
    return ast.literal_eval(node)
