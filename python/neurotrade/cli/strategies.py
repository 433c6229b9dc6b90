"""From the words of a command to strategies."""

import importlib
import inspect
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import neurotrade as nt
from neurotrade.cli.markets import Markets
from neurotrade.cli.options import CLOCK_OPTIONS, Given
from neurotrade.market.names import matching
from neurotrade.runtime.errors import InputError, unknown, warn
from neurotrade.runtime.settings import Configured
from neurotrade.strategies.model import KINDS, model_class

NAME_IT_FIRST = (
    f"Name a strategy first, and then the files. The strategies are {', '.join(KINDS)}, and your "
    "own as FILE.py:CLASS."
)


def ensemble(members: int | None = None, least_evidence: float | None = 2.0) -> None:
    """Its signature and these lines declare the options that every strategy takes.

    members: Train this many copies of the strategy, and trade their vote. Each member gets another
        seed and leaves out another part of the bars. By default there is one model.
    least_evidence: With --members, the ensemble trades only if its members made a profit on the
        bars that they left out. This is the t-statistic that the profit must reach. With None, the
        ensemble always trades.
    """


def is_name(word: str) -> bool:
    return word.lower() in KINDS or bool(re.search(r"\.py:\w+$", word))


def split(words: Sequence[str]) -> list[str]:
    """Names may have commas between them, unless the word is a file's."""
    parts = ([word] if Path(word).exists() else word.split(",") for word in words)
    return [name.strip() for names in parts for name in names if name.strip()]


def named_in(words: Sequence[str]) -> list[str]:
    """Options depend on the strategies, so these are found before the words are parsed."""
    names = (name.strip() for word in words if word[:1] != "-" for name in word.split(","))
    return list(filter(is_name, names))


def class_named(name: str) -> Any:
    if name.lower() in KINDS:
        return model_class(name.lower())
    file, _, attribute = name.rpartition(":")
    if Path(name).is_file() and not name.endswith(".py"):
        raise InputError(f"{name} is a file, and not a strategy. {NAME_IT_FIRST}")
    if not file.endswith(".py"):
        raise unknown("strategy", name, [*KINDS, "FILE.py:CLASS"])
    if not (path := Path(file).resolve()).is_file():
        raise InputError(f"There is no file {file}.")
    sys.path.insert(0, str(path.parent))  # as `python FILE.py` does, so that its imports work
    module = None if "." in path.stem else importlib.import_module(path.stem)
    if Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise InputError(
            f"Python cannot import {file}, because its name has a dot or is the name of another "
            "module. Rename the file."
        )
    found = getattr(module, attribute, None)
    if not isinstance(found, type):
        raise InputError(f"The module {path.stem} has no class {attribute}.")
    return found


def parameters_of(source: Any) -> dict[str, inspect.Parameter]:
    """The parameters of a class or a function. A model without presets has no `preset`."""
    found = dict(inspect.signature(source).parameters)
    if isinstance(source, type) and issubclass(source, Configured) and not source.SETTINGS.PRESETS:
        found.pop("preset", None)
    return found


def make(names: Sequence[str], settings: Given, grid: Given | None = None) -> list[Any]:
    """Each strategy gets the typed settings that it has. A sweep's grid may give the rest."""
    made, unused = [], set(settings)
    for cls in map(class_named, names):
        own = {}
        for name, setting in parameters_of(cls).items():
            variadic = setting.kind in (setting.VAR_POSITIONAL, setting.VAR_KEYWORD)
            if name in settings:
                own[name] = settings[name]
            elif setting.default is setting.empty and not variadic:
                if name not in (grid or ()):
                    wanted = f"--{name} VALUE" if grid is None else f"--grid {name}=VALUES"
                    raise InputError(f"{cls.__name__} needs {wanted}.")
                own[name] = (grid or {})[name][0]
        model, tried = cls(**own), {name: values[0] for name, values in (grid or {}).items()}
        voting = inspect.signature(ensemble).parameters.keys() - inspect.signature(cls).parameters
        voting &= (typed := tried | settings).keys()
        if "members" in voting:
            model = nt.Ensemble(model, **{name: typed[name] for name in voting})
        elif voting:
            raise InputError("--least-evidence is for an ensemble. Give --members too.")
        made.append(model)
        unused -= own.keys() | voting
    for name in unused:
        raise InputError(
            f"--{name.replace('_', '-')} is for a strategy that is not trained here. Leave the "
            "option out."
        )
    return made


def load(path: Path, reading: Given) -> Any:
    """A saved model that is to trade on bars that are read with these options."""
    if is_name(str(path)) and not path.exists():
        raise InputError(
            f"{path} is a strategy, and not the file of a model. Test it with `neurotrade "
            f"walk-forward {path} BARS`, or save a model with `neurotrade train` first."
        )
    loaded, moved = nt.load(path), any(key.startswith(CLOCK_OPTIONS) for key in reading)
    for model in models_in(loaded):
        if not (isinstance(model, nt.Strategy) and getattr(model, "trades", True)):
            raise InputError(f"{path} holds a model ({type(model).__name__}) that does not trade.")
        if model.training and model.training.clock and not moved:
            raise InputError(
                f"{path} was trained on bars read with {model.training.clock}, so the model "
                "expects the times of that clock. Give the same option again. If this file is on "
                "that clock already, give --shift 0h."
            )
    return loaded


def models_in(loaded: Any) -> list[Any]:
    """A portfolio's file has one for each symbol."""
    return list(loaded.values()) if isinstance(loaded, dict) else [loaded]


def timeframe_of(*loaded: Any) -> int | None:
    """The timeframe of the first trained model."""
    trainings = (getattr(one, "training", None) for some in loaded for one in models_in(some))
    return next((training.timeframe for training in trainings if training), None)


def for_markets(loaded: Any, read: Markets) -> Any:
    """The models of a portfolio that have a file. Other files only give conversion rates."""
    if not isinstance(loaded, dict):
        return loaded
    chosen = nt.Models()
    for name, bars in read.by_name.items():
        if own := name if name in loaded else matching(bars.symbol, loaded):
            chosen[name] = loaded[own]
    if not chosen:
        raise InputError(
            f"The models are for {', '.join(loaded)}, but the files are of "
            f"{', '.join(read.by_name)}. Give the files of those symbols."
        )
    used = set(map(id, chosen.values()))
    if read.several and (left := [own for own, model in loaded.items() if id(model) not in used]):
        warn(
            f"There is no file for {', '.join(left)}, so the result leaves out that part of the "
            "portfolio."
        )
    return chosen if read.several else next(iter(chosen.values()))
