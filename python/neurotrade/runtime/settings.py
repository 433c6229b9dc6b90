"""Settings that are declared once, with their bounds, and the objects that have them."""

import dataclasses
import functools
import inspect
import math
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, get_args

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown

# A docstring's "name: text", with the indented lines after it.
DESCRIPTION = re.compile(r"^([a-z_0-9]+(?:, [a-z_0-9]+)*): (.*(?:\n +.*)*)", re.MULTILINE)

Check = Callable[[str, Any], Any]  # from a name and a value to the plain value
_WHOLE, _REAL = (int, int | None), (float, float | None)


class Field(NamedTuple):
    default: Any
    least: float = -math.inf
    most: float = math.inf
    choices: Collection[str] = ()
    check: Check | None = None
    positional: bool = False
    to_json: Callable[[Any], Any] | None = None
    annotation: Any = Any

    def checked(self, name: str, value: Any) -> Any:
        if value is None and (self.default is None or type(None) in get_args(self.annotation)):
            return None
        value = self.check(name, value) if self.check else value
        if self.choices:
            return checks.choice(name, value, self.choices)
        if self.annotation in _WHOLE:
            return checks.whole_number(name, value, self.least, self.most)
        if self.annotation in _REAL:
            return checks.number(name, value, self.least, self.most)
        return checks.flag(name, value) if self.annotation is bool else value


def setting(default: Any, *bounds: float, **options: Any) -> Any:
    """Declare a field with its default, its lower and upper bound, and other members of `Field`."""
    return Field(default, *bounds, **options)  # type: ignore[arg-type]


def bounded(default: Any, *bounds: float, **options: Any) -> Any:
    """Like `setting`, but for a dataclass. The dataclass must call `check_fields`."""
    return dataclasses.field(
        default=default, metadata={Field: setting(default, *bounds, **options)}
    )


def check_fields(values: Any) -> None:
    """Replace each value of a dataclass, even a frozen one, by its checked and plain form."""
    own = vars(values)
    for name, field, usual in _fields_of(values.__class__):
        own[name] = usual if own[name] is field.default else field.checked(name, own[name])


@functools.cache
def _fields_of(cls: Any) -> list[tuple[str, Field, Any]]:
    """The fields and their checked defaults. A back-test makes several brokers, so this is kept."""
    fields = {
        f.name: f.metadata.get(Field, Field(f.default))._replace(annotation=f.type)
        for f in dataclasses.fields(cls)
        if f.default is not dataclasses.MISSING
    }
    return [(name, field, field.checked(name, field.default)) for name, field in fields.items()]


class Settings:
    """Checked values that never change.

    A subclass declares its settings as annotated attributes, and describes them in its docstring.
    An inherited setting with a new default keeps its bounds. The settings that may change after
    training are named in `class Name(Settings, adjustable=[...])`.
    """

    FIELDS: ClassVar[dict[str, Field]] = {}  # its own first, then the more widely shared ones
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # the defaults that `preset` picks
    ADJUSTABLE: ClassVar[Collection[str]] = ()
    DEFAULTING: ClassVar[tuple[str, ...]] = ("preset",)  # the settings that `defaults` reads
    OWNER: ClassVar[str] = "environment"  # in messages
    __signature__: ClassVar[inspect.Signature]
    _declared: ClassVar[dict[str, tuple[Any, Any]]]

    def __init_subclass__(cls, adjustable: Iterable[str] = ()) -> None:
        cls._declared = {name: (kind, vars(cls)[name]) for name, kind in _annotated(cls).items()}
        declared = [vars(base).get("_declared", {}) for base in cls.__mro__]
        fields: dict[str, Field] = {}
        for name, (annotation, given) in (item for own in declared[::-1] for item in own.items()):
            if not isinstance(given, Field):
                given = fields.get(name, Field(None))._replace(default=given)
            fields[name] = given._replace(annotation=annotation)
        cls.FIELDS = {name: fields[name] for own in declared for name in own}
        cls.ADJUSTABLE = {*adjustable}.union(*(getattr(b, "ADJUSTABLE", ()) for b in cls.__bases__))
        cls.__doc__, one = _with_lines(cls, cls.__bases__), inspect.Parameter
        kinds = {True: one.POSITIONAL_OR_KEYWORD, False: one.KEYWORD_ONLY}
        parameters = [
            one(name, kinds[field.positional], default=field.default, annotation=field.annotation)
            for name, field in cls.FIELDS.items()
        ]
        cls.__signature__ = inspect.Signature(sorted(parameters, key=operator.attrgetter("kind")))

    def __init__(self, *first: Any, **given: Any) -> None:
        fields, values = self.FIELDS, vars(self)
        for name in given.keys() - fields.keys():
            raise unknown(f"{self.OWNER} setting", name, fields)
        positional = [name for name, field in fields.items() if field.positional]
        if len(first) > len(positional) or given.keys() & positional[: len(first)]:
            unnamed = f" Only these need no name: {', '.join(positional)}."
            raise InputError(
                f"Give each setting of {self.OWNER} once and by its name, like seed=1."
                + (unnamed if positional else "")
            )
        given |= dict(zip(positional, first, strict=False))
        for name in fields.keys() & self.DEFAULTING:
            values[name] = fields[name].checked(name, given.get(name, fields[name].default))
        if values.get("preset") is not None:
            values["preset"] = checks.choice("preset", values["preset"], self.PRESETS)
        given = {**self.defaults(), **given}
        for name, field in fields.items():
            if name not in values:
                values[name] = field.checked(name, given.get(name, field.default))
        self.check()

    def defaults(self) -> Mapping[str, Any]:
        """Values for the settings that were not given, in place of their fields' defaults."""
        return self.PRESETS.get(vars(self).get("preset", ""), {})

    def check(self) -> None:
        """Refuse values that do not go together."""

    def values(self, part: type["Settings"] | None = None) -> dict[str, Any]:
        """All values by name, or only the values that the base class `part` declares."""
        return {name: vars(self)[name] for name in (part or self).FIELDS}

    def to_json(self) -> dict[str, Any]:
        """The values in the form that a file holds. The constructor accepts this form too."""
        pairs = zip(self.FIELDS.values(), self.values().items(), strict=True)
        return {name: f.to_json(value) if f.to_json else value for f, (name, value) in pairs}

    def replace(self, **changes: Any) -> Self:
        own = self.values()
        sources = {name: own[name] for name in self.DEFAULTING if name in own}
        if sources.keys() & changes:  # a new preset keeps only the user's own values
            plain = type(self)(**sources).values()
            own = sources | {name: value for name, value in own.items() if value != plain[name]}
        return type(self)(**own | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"Settings never change. Use replace({name}=...).")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(self.values().values()))

    def __repr__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.values().items())


class Configured:
    """Keeps the constructor's arguments in `config`, and shows each as an attribute.

    A subclass names the class of its settings by annotating `config`, or adds settings with
    annotated attributes of its own. An assignment gets the constructor's checks.
    """

    SETTINGS: ClassVar[type[Settings]] = Settings
    config: Settings
    __signature__: ClassVar[inspect.Signature | None]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        known = cls.SETTINGS.FIELDS  # a plain assignment to one of these is a new default too
        added = {n: known[n].annotation for n in vars(cls) if n in known} | _annotated(cls)
        base = added.pop("config", cls.SETTINGS)
        if added := {name: kind for name, kind in added.items() if name in vars(cls)}:
            members = {name: vars(cls)[name] for name in added} | {"__annotations__": added}
            place = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.SETTINGS"}
            base = type("SETTINGS", (base,), members | place)
        if base is not cls.SETTINGS:
            cls.SETTINGS, base.OWNER = base, cls.__name__
        for name in base.FIELDS:
            setattr(cls, name, _attribute(name))
        cls.__signature__ = base.__signature__ if cls.__init__ is Configured.__init__ else None
        cls.__doc__ = _with_lines(cls, (base, *cls.__bases__))

    def __init__(self, *first: Any, **settings: Any) -> None:
        self.config = self.SETTINGS(*first, **settings)
        self._forget()

    @property
    def settings(self) -> dict[str, Any]:
        """All settings by name, including those that have their default value."""
        return self.config.values()

    def replace(self, **settings: Any) -> Self:
        """Return an untrained copy in which these settings are changed."""
        return type(self)(**self.config.replace(**settings).values() if settings else self.settings)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    def _forget(self) -> None:
        """Delete all that the object has learned."""

    @property
    def _settled(self) -> bool:
        """Whether the object has learned something that depends on the settings."""
        return self.fitted

    def _assign(self, name: str, value: Any) -> None:
        changed, own = self.config.replace(**{name: value}), getattr(self.config, name)
        if self._settled and name not in changed.ADJUSTABLE and getattr(changed, name) != own:
            raise InputError(
                f"This {type(self).__name__} was trained with {name}={own!r:.60}. Train a copy "
                f"instead: model.replace({name}={value!r:.60}).fit(...)."
            )
        self.config = changed


def sizes(name: str, given: Any) -> tuple[int, ...]:
    """Check the size of one layer, or the sizes of several layers."""
    listed = given if isinstance(given, Iterable) else [given]
    return tuple(checks.whole_number(f"A layer of {name}", size, 1, 2**20) for size in listed)


def _attribute(name: str) -> property:
    def assign(owner: Configured, value: Any) -> None:
        if "config" not in vars(owner):  # in a subclass's constructor, before it calls ours
            Configured.__init__(owner)
        owner._assign(name, value)

    return property(lambda owner: getattr(owner.config, name), assign)


def _annotated(cls: type) -> dict[str, Any]:
    own = inspect.get_annotations(cls).items()
    return {name: kind for name, kind in own if name[0] != "_" and "ClassVar" not in str(kind)}


def _with_lines(cls: type, sources: Iterable[type]) -> str:
    """The docstring of `cls`. Names that it does not describe get their lines from `sources`."""
    text = inspect.cleandoc(cls.__doc__ or "")
    described = {line[1] for line in DESCRIPTION.finditer(text)}
    for line in (line for source in sources for line in DESCRIPTION.finditer(source.__doc__ or "")):
        if line[1] not in described:
            text += ("\n" if described else "\n\n") + line[0]
            described.add(line[1])
    return text


class TrainerSettings(Settings, adjustable=["device"]):
    """The settings that all models and trainers share.

    preset: with "article", each setting that you do not give has the value from the article.
    seed: the number that fixes the first weights and all random choices.
    device: where to train: cpu, opencl, opencl:N or auto. With auto, a GPU is used if it is faster.
        Decisions are always made on the CPU.
    """

    preset: str | None = None
    seed: int = setting(0, 0, 2**63 - 1)
    device: str = setting("auto", check=lambda _, value: checks.device(value))
