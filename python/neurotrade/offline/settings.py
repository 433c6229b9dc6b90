"""Settings that are declared once, as dataclass fields, and put together by inheritance."""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self, dataclass_transform

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown

_DESCRIPTION = re.compile(r"^(\w+): .*(?:\n +.*)*", re.MULTILINE)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """Each subclass is a dataclass with keyword arguments, which its `__post_init__` checks.

    A `preset` field picks other defaults from `PRESETS`. A docstring's "name: text" lines are
    inherited with their fields.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    __dataclass_fields__: ClassVar[dict[str, "dataclasses.Field[Any]"]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        text = inspect.cleandoc(cls.__doc__ or "")
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        described = {line[1] for line in _DESCRIPTION.finditer(text)}
        for base in cls.__bases__:
            for line in _DESCRIPTION.finditer(base.__doc__ or ""):
                if line[1] not in described:
                    text += ("\n" if described else "\n\n") + line[0]
                    described.add(line[1])
        cls.__doc__ = text

    def __new__(cls, **given: Any) -> Self:
        for name in given.keys() - set(cls._names()):
            raise unknown("setting", name, cls._names())
        settings = super().__new__(cls)
        vars(settings)["_given"] = frozenset(given)
        return settings

    def __post_init__(self) -> None:
        fields = vars(self)
        if fields.get("preset") is not None:
            fields["preset"] = checks.choice("preset", fields["preset"], self.PRESETS)
            chosen = self.PRESETS[fields["preset"]]
            fields |= {name: chosen[name] for name in chosen.keys() - fields["_given"]}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names()}

    def settings_of(self, part: type["Settings"]) -> dict[str, Any]:
        """Those that a base class declares."""
        return {name: getattr(self, name) for name in part._names()}

    def replace(self, **settings: Any) -> Self:
        """An untrained copy with these settings changed."""
        own = self.settings
        if "preset" in settings and "preset" in own:  # only what the user chose outlasts a preset
            plain = type(self)(**{"preset": own["preset"]}).settings  # noqa: PIE804
            own = {name: value for name, value in own.items() if value != plain[name]}
        return type(self)(**own | settings)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    @classmethod
    def _names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]


def refuse_change(model: object, name: str, value: object) -> None:
    """For a setting that the model is built on: a new value would be ignored, and then saved."""
    if value != (own := getattr(model, name)):
        raise InputError(
            f"This {type(model).__name__} was made for {name}={own!r:.60}. Train a copy instead: "
            f"model.replace({name}={value!r:.60}).fit(bars)."
        )
