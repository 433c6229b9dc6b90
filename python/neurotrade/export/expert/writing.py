"""Puts an Expert Advisor together. It asks each model for its part, through `_add_to_expert`."""

import re
import zlib
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from neurotrade.export import mql5
from neurotrade.export.expert import self_check
from neurotrade.export.expert.features import FeatureCode
from neurotrade.export.expert.program import ModelCode, Part, call, literal
from neurotrade.live.connection import TIMEFRAMES
from neurotrade.market import names, times
from neurotrade.market.bars import Bars
from neurotrade.nn.autograd.ops import Function
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, warn
from neurotrade.trading.sizing import Stop, _atrs
from neurotrade.trading.whole_points import require_known_scale

_HISTORY_BARS = 20_000  # after which the slowest of the built-in averages has forgotten its start
_WARM_UP_PRODUCTS = 10**9  # multiplications in the warm-up, which take a few seconds
_LEAST_MODEL_BARS = 1_000
_LIBRARIES = ("features.mqh", "network.mqh", "rules.mqh")
_LIBRARY_MARK = "\0"


class Member(NamedTuple):
    part: Part
    lines: list[str]
    rule: str | None
    by_hour: bool
    ready: int  # on the bars of the self-check


def write(model: Any, path: files.PathLike) -> None:
    path, models = checks.path("path", path), getattr(model, "models", (model,))
    _check(model)
    training, bars = model.training, self_check.made_up_bars(models)
    program = ModelCode(self_check.window_of(models[0]))
    members = [_member(program, number, one, bars) for number, one in enumerate(models)]
    features, parts = FeatureCode(program, training.timeframe), [one.part for one in members]
    own, ready = list(features.own_columns), [one.ready for one in members]
    agent, first = parts[0].acts, models[0]
    text = mql5.template("expert/expert.mq5").render(
        title=type(first).__name__ if model is first else f"Ensemble of {len(models)} {first.kind}",
        training=training,
        symbol=_plain_name(training.symbol),
        magic=_magic(first.kind, path),
        week_ends=_week_ends(program, model),
        agent=agent,
        abstains=(abstains := getattr(model, "abstains", False)),
        lot=None if agent else float(first.decision(+1).lots),
        risk=float(first.risk or 0),
        stop_loss=_stop(first.stop_loss),
        take_profit=_stop(None if agent else first.take_profit),
        least_bars=max(ready) + 1,
        history_bars=_HISTORY_BARS + max(ready) // 1_000 * 1_000,
        model_bars=max(_WARM_UP_PRODUCTS // (program.weights + program.memory), _LEAST_MODEL_BARS),
        program=program,
        features=features,
        own_columns=own,
        members=members,
        outputs=parts[0].size,
        functions=Function,
        library=_LIBRARY_MARK,
        check=self_check.self_check(model, parts, ready, bars, own),
    )
    with files.replacing(path) as partial:
        partial.write_text(_with_library(text), "ascii", newline="\r\n")
    if abstains:
        warn(f"This Expert Advisor will never trade. {model.why_no_trades(bars)}")
    if own:
        warn(
            f"The Expert Advisor cannot know how you computed {', '.join(map(repr, own))}. Search "
            f"{path.name} for FILL IN, and write the formula there. Until then, the Expert "
            "Advisor refuses to start."
        )


def _check(model: Any) -> None:
    name = type(model).__name__
    if not model.trades:
        raise InputError(f"{name} does not trade, so it has no Expert Advisor. Use ONNX for it.")
    if not model.fitted:
        raise model._not_fitted()
    if not model.restorable:
        raise InputError(
            f"This {name} holds Python code, from a class of your own or from a learner. Python "
            "code cannot be written as MQL5. Trade the model with nt.Trader instead."
        )
    if not model.training:
        raise InputError(
            "An Expert Advisor needs the model's symbol and timeframe, but this model has seen "
            "no bars. Call fit(bars), or call objective(bars) before you assign weights."
        )
    require_known_scale(model)
    if model.training.timeframe not in TIMEFRAMES:
        timeframe = times.timeframe_name(model.training.timeframe)
        raise InputError(
            f"MetaTrader has no charts of {timeframe}. Train on one of its timeframes."
        )


def _member(program: ModelCode, number: int, model: Any, bars: Bars) -> Member:
    program.lines, program.needed = [], {}
    part: Part = model._add_to_expert(program)
    # The model waits for all its features, including the features that it does not use.
    features, used = model.pipeline.features, {one.key for one in program.needed.values()}
    waits = self_check.warmups(features, bars)
    slowest = max(range(len(waits)), key=lambda n: (waits[n], features[n].key in used))
    program.column(features[slowest])
    needed = program.array("the places of the features that must be known", list(program.needed))
    guard = [f"if (!{call('AreKnown', needed, len(program.needed))})", "   return;"]
    program.call("SetOutputs", number, part.outputs)
    rule = part.rule and f"{call(part.rule[0], number, *part.rule[1:])};"
    ready = waits[slowest] + program.window - 1
    return Member(part, guard + program.lines, rule or None, "hour" in (part.rule or ()), ready)


def _stop(stop: Stop) -> tuple[float, int]:
    """The stop's size, and the ATR's period. The period is 0 for a stop in points."""
    return _atrs("A stop", stop) if isinstance(stop, str) else (float(stop or 0), 0)


def _plain_name(symbol: str | None) -> str:
    """Without a broker's suffix. A name that is not plain text is left for the user to enter."""
    if (known := names.recognize(symbol or "")) and known.asset == "fx":
        return f"{known.base}{known.quote}"
    return symbol if symbol and re.fullmatch(r"[\w #&.+()/:^-]{1,31}", symbol, re.ASCII) else ""


def _magic(kind: str, path: Path) -> int:
    """A retrained model under the same file name gets the same number, and so the positions."""
    return zlib.crc32(f"{kind} {path.stem.lower()!a}".encode()) % 10**9 + 1


def _week_ends(program: ModelCode, model: Any) -> str | None:
    if not (model.sees_clock and (ends := model.training.week_ends)):
        return None
    rows = [ends.get(season, [literal(float("nan"))] * 2) for season in ("winter", "summer")]
    return program.table("when the training bars' week closed and opened", rows)


def _with_library(text: str) -> str:
    """The text with the library functions that it calls, directly or indirectly."""
    folder = resources.files(__package__)
    whole = "\n".join(folder.joinpath(name).read_text("ascii") for name in _LIBRARIES)
    blocks = {
        re.findall(r"^\w+ (\w+)\(", block, re.M)[0]: block
        for block in re.findall(r"\S.*?^}\n", whole, re.M | re.S)
    }
    used: set[str] = set()
    waiting = [text]
    while waiting:
        called = set(re.findall(r"\b([A-Z]\w+)\(", re.sub("//.*", "", waiting.pop())))
        waiting += [blocks[name] for name in called & blocks.keys() - used]
        used |= called
    return text.replace(_LIBRARY_MARK, "\n".join(blocks[name] for name in blocks if name in used))
