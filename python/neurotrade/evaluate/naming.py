"""Names that tell strategies apart by as few of their settings as it takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from neurotrade.strategies.fingerprint import fingerprint

_LONGEST = 60


def name_of(model: Any) -> str:
    if isinstance(model, Mapping):  # a portfolio's
        return " and ".join(dict.fromkeys(map(name_of, model.values())))
    return "Target lots" if model is None else type(model).__name__


def settings_of(strategy: Any) -> dict[str, Any]:
    """If the object is not a `Strategy`, its attributes count as settings. A portfolio has the
    settings that all its models have in common.
    """
    if isinstance(strategy, Mapping):
        first, *others = map(settings_of, strategy.values())
        return {
            name: value
            for name, value in first.items()
            if all(name in one and fingerprint(one[name]) == fingerprint(value) for one in others)
        }
    return dict(getattr(strategy, "settings", getattr(strategy, "__dict__", {})))


def differences(strategies: Sequence[tuple[str, dict[str, Any]]]) -> list[str]:
    """For each name and its settings, those in which the strategies of that name differ."""
    keyed = [
        {(kind, name): fingerprint(value) for name, value in settings.items()}
        for kind, settings in strategies
    ]
    values: dict[tuple[str, str], dict[str, Any]] = {}
    for (_, settings), keys in zip(strategies, keyed, strict=True):
        for (setting, key), value in zip(keys.items(), settings.values(), strict=True):
            values.setdefault(setting, {})[key] = value
    labels = {
        setting: dict(zip(tried, numbered(list(map(_label, tried.values()))), strict=True))
        for setting, tried in values.items()
        if len(tried) > 1
    }
    return [
        ", ".join(f"{s[1]}={labels[s][key]}" for s, key in keys.items() if s in labels)
        for keys in keyed
    ]


def numbered(texts: list[str]) -> list[str]:
    """Adds its place in the list to each text that occurs twice, as two lambdas do."""
    counts = Counter(texts)
    return [f"{text} #{place}" if counts[text] > 1 else text for place, text in enumerate(texts, 1)]


def _label(value: Any) -> str:
    text = str(getattr(value, "__name__", value))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."
