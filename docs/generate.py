"""Writes the manual's reference from the code: python docs/generate.py

Each page keeps what stands above its marker. A docstring's `name: text` lines become a table, and a
member whose docstring starts with "Internal" is left out.
"""

import functools
import inspect
import itertools
import pkgutil
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import neurotrade as nt
from neurotrade.cli import app, groups
from neurotrade.runtime.settings import DESCRIPTION, Configured
from neurotrade.strategies.classifier.autoencoder import ENCODERS
from neurotrade.strategies.model import KINDS, model_class

DOCS = Path(__file__).parent
MARKER = "<!-- The rest is written by docs/generate.py. Change the code, not this page. -->"

FOLDERS = {
    "market": "Bars and symbols",
    "trading": "Trading",
    "strategies": "Models",
    "live": "Live trading",
    "evaluate": "Tests, verdicts and reports",
    "runtime": "Threads and errors",
}
MODULES = {
    "indicators": "Indicators",
    "features": "Features",
    "synthetic": "Synthetic markets",
    "optimize": "Optimizers",
    "nn": "Networks",
    "offline": "Learning in any environment",
}
# Users meet these classes, but `nt` does not name them.
UNNAMED = (
    "strategies.model:Model",
    "live.stream:ModelStream",
    "strategies.classifier.scores:Scores",
    "strategies.gym.envs:TradingEnv",
    "strategies.gym.envs:TradingVectorEnv",
)
# Users get these from calls, so their constructors are not shown.
RETURNED = re.compile(
    r"^(?!nt)|(Result|Verdict|Report|Check|Comparison|Best|Tensor|Loss|Trajector.*|Objective"
    r"|Error|Warning|Audit|History|Review|Risk)$"
)
FILE_HOOKS = ("to_stored", "from_stored")
QUOTED = re.compile(r"(^```cpp (\S+)\n).*?^```", re.MULTILINE | re.DOTALL)  # a whole file of ours


def sections() -> dict[str, dict[str, Any]]:
    """Every public object by its name, under the title of its section."""
    found: dict[str, dict[str, Any]] = {title: {} for title in FOLDERS.values()}
    for name in sorted(nt.__all__, key=str.lower):
        if not inspect.ismodule(value := getattr(nt, name)):
            found[FOLDERS[value.__module__.split(".")[1]]][f"nt.{name}"] = value
    found["What the models share and return"] = {
        path.partition(":")[2]: pkgutil.resolve_name(f"neurotrade.{path}") for path in UNNAMED
    }
    for short, title in MODULES.items():
        module = getattr(nt, short)
        names = sorted(module.__all__, key=str.lower)
        found[title] = {f"nt.{short}.{name}": getattr(module, name) for name in names}
    return found


@functools.cache
def links() -> dict[Any, tuple[str, str]]:
    """The name and the anchor of each public object."""
    found, taken = {}, set()
    for entries in sections().values():
        for name, value in entries.items():
            anchor = name.lower().replace(".", "")
            found[id(value)] = name, f"{anchor}-1" if anchor in taken else anchor
            taken.add(anchor)
    return found


def anchor_of(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def link(value: Any, page: str = "") -> str:
    name, anchor = links()[id(value)]
    return f"[`{name}`]({page}#{anchor})"


def members(cls: type) -> Iterator[tuple[str, type, Any]]:
    """Each public method and property, with the class whose docstring describes it."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("neurotrade")]
    for name in sorted({name for base in ours for name in vars(base)} - set(FILE_HOOKS)):
        owners = [base for base in ours if name in vars(base)]
        owner = next((base for base in owners if getattr(base, name).__doc__), owners[-1])
        member = getattr(owner, name)
        described = isinstance(member, property | functools.cached_property)
        special = name in ("__call__", "__getitem__") and member.__doc__
        public = special or (name[0] != "_" and (described or inspect.isroutine(member)))
        text = member.__doc__ or ""
        listed = any(name in keys.split(", ") for keys, _ in DESCRIPTION.findall(docstring(owner)))
        if public and not text.startswith("Internal") and (text or not listed):
            yield name, owner, member


def docstring(value: Any) -> str:
    text = (
        inspect.cleandoc(value.__doc__ or "") if inspect.isclass(value) else inspect.getdoc(value)
    )
    signature = rf"\A{getattr(value, '__name__', None)}\(.*"  # which dataclasses and pybind11 add
    return re.sub(signature, "", text or "").strip()


def undocumented() -> list[str]:
    missing = []
    for entries in sections().values():
        for name, value in entries.items():
            if callable(value) and not docstring(value):
                missing.append(name)
            if inspect.isclass(value):
                missing += [f"{name}.{key}" for key, _, it in members(value) if not docstring(it)]
    for command in app.COMMANDS:
        for strategy in KINDS:
            found = app.command_for([command, strategy]).params
            missing += [f"{command} {option_name(one)}" for one in found if not one.help]
    return sorted(set(missing))


def escaped(text: str) -> str:
    return re.sub(r"(`[^`]*`)|([*<])(?! )", lambda found: found[1] or f"\\{found[2]}", text)


def table(titles: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    head = [" | ".join(titles), " | ".join(["---"] * len(titles))]
    return "\n".join(f"| {line} |" for line in head + lines) if lines else ""


def sentence(text: str) -> str:
    """With a capital first letter, unless the first word is a name in the code."""
    text = " ".join(text.split())
    return escaped(text[0].upper() + text[1:] if re.match(r"[a-z]+[ ,.:]", text) else text)


def without_address(text: object) -> str:
    return re.sub(r"<object object at \w+>", "...", str(text))  # a default that means "not given"


class Entry(NamedTuple):
    """A docstring taken apart. `fields` has the `name: text` lines under their names."""

    prose: str
    fields: dict[str, str]
    parameters: dict[str, inspect.Parameter] | None  # None if it is not called

    @classmethod
    def of(cls, value: Any, constructor: bool = True) -> "Entry":
        text, parameters = docstring(value), None
        is_function = inspect.isfunction(value) or inspect.ismethod(value)
        if is_function or (constructor and inspect.isclass(value)):
            given = inspect.signature(value).parameters.values()
            parameters = {p.name: p.replace(annotation=p.empty) for p in given if p.name != "self"}
        prose = escaped(re.sub(r"\n{3,}", "\n\n", DESCRIPTION.sub("", text)).strip())
        return cls(prose, {k: sentence(v) for k, v in DESCRIPTION.findall(text)}, parameters)

    def call(self, name: str, tabled: Collection[str] = ()) -> str:
        """Every default is shown here, except for the keyword arguments that a table has."""
        if self.parameters is None:
            return name
        given = self.parameters.values()
        shown = [p for p in given if p.kind != p.KEYWORD_ONLY or p.name not in tabled]
        is_open = any(p.kind is p.VAR_KEYWORD for p in shown)
        more = "" if is_open or len(shown) == len(given) else ", ..." if shown else "..."
        return without_address(f"{name}{str(inspect.Signature(shown))[:-1]}{more})")

    def tables(self) -> tuple[str, str, set[str]]:
        """The table of arguments, the table of attributes, and the names of those arguments."""
        parameters, arguments, attributes, tabled = self.parameters or {}, [], [], set()
        for key, text in self.fields.items():
            names = key.split(", ")
            cell = ", ".join(f"`{name}`" for name in names)
            if not parameters.keys() >= {*names}:
                attributes.append((cell, text))
                continue
            tabled |= {*names}
            arguments.append((cell, ", ".join(default_of(parameters[n]) for n in names), text))
        arguments.sort(key=lambda row: list(parameters).index(row[0].split("`")[1]))
        return (
            table(["Argument", "Default", "Meaning"], arguments),
            table(["Attribute", "Meaning"], attributes),
            tabled,
        )


def default_of(parameter: inspect.Parameter) -> str:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return "none"
    required = parameter.default is parameter.empty
    return "required" if required else f"`{without_address(repr(parameter.default))}`"


def presets(cls: Any) -> Iterator[str]:
    """For each preset of a class with settings, the defaults that it changes."""
    if not issubclass(cls, Configured):
        return
    kinds = [{"kind": kind} for kind in ENCODERS] if cls is nt.Autoencoder else [{}]
    for preset, kind in itertools.product(cls.SETTINGS.PRESETS, kinds):
        chosen, usual = kind | {"preset": preset}, cls(**kind).settings | {"preset": preset}
        changed = [f"`{k}={v!r}`" for k, v in cls(**chosen).settings.items() if v != usual[k]]
        if changed:
            given = " and ".join(f"`{k}={v!r}`" for k, v in chosen.items())
            yield f"With {given}, these defaults change: {', '.join(changed)}."


def describe(name: str, value: Any, seen: dict[tuple[type, str], type]) -> Iterator[str]:
    yield f"### {name}"
    if not callable(value):
        yield f"`{value!r}`"
        return
    entry = Entry.of(value, not RETURNED.search(name))
    arguments, attributes, tabled = entry.tables()
    call = entry.call(name, tabled)
    yield from (f"`{call}`" if call != name else "", entry.prose, arguments)
    if inspect.isclass(value):
        yield from presets(value)
        if value is nt.Strategy or (value in map(model_class, KINDS) and value.trades):
            yield f"`retrain_every` is `{value.retrain_every!r}`."
    yield attributes
    if not inspect.isclass(value):
        return
    own, elsewhere = [], {}
    for key, owner, member in members(value):
        home = owner if id(owner) in links() else seen.setdefault((owner, key), value)
        if home is not value and (home is owner or "\n" in docstring(member)):  # else it is short
            elsewhere.setdefault(home, []).append(f"`{key}`")
            continue
        on_class = isinstance(vars(owner)[key], classmethod | staticmethod)
        entry = Entry.of(member)
        call = entry.call(f"{value.__name__ if on_class else ''}.{key}")
        own.append(f"- **`{call}`** {' '.join(entry.prose.split())}")
        own += [f"  - `{names}`: {text}" for names, text in entry.fields.items()]
    yield "\n".join(own)
    yield " ".join(f"See {link(home)} for {', '.join(keys)}." for home, keys in elsewhere.items())


def library_reference() -> Iterator[str]:
    rows = []
    for title, entries in sections().items():
        module = next(iter(entries)).rpartition(".")[0]
        names = ", ".join(map(link, entries.values())).replace(f"[`{module}.", "[`")
        rows.append((f"[{title}](#{anchor_of(title)})", module and f"`{module}`", names))
    yield table(["Section", "Module", "Names"], rows)
    seen: dict[tuple[type, str], type] = {}
    for title, entries in sections().items():
        yield f"## {title}"
        for name, value in entries.items():
            yield from describe(name, value, seen)


def option_name(option: Any) -> str:
    if option.param_type_name == "argument":
        return option.metavar or option.name.upper()
    names = " / ".join(option.opts + option.secondary_opts)
    return names if option.is_flag else f"{names} {option.metavar or 'VALUE'}"


def option_table(options: list[Any]) -> str:
    def row(option: Any) -> tuple[str, str, str]:
        text, _, default = (option.help or "").partition(" Default: ")
        if not default and (found := re.fullmatch(r"(.*)[.;] [Bb]y default,? ([^.]*)\.", text)):
            text, default = f"{found[1]}.", found[2]
        usual = "off" if getattr(option, "is_flag", False) else "see the meaning"
        usual = "required" if option.required else usual
        return f"`{option_name(option)}`", escaped(text), escaped(default.rstrip(".")) or usual

    return table(["Option", "Meaning", "Default"], map(row, options))


def panels(command: Any) -> dict[str | None, list[Any]]:
    found: dict[str | None, list[Any]] = {None: []}
    for option in command.params:
        found.setdefault(getattr(option, "group", None), []).append(option)
    return found


def command_reference() -> Iterator[str]:
    yield "## Commands"
    rows = ((f"[`{name}`](#{name})", summary) for name, summary in app.COMMANDS.items())
    yield table(["Command", "What it does"], rows)
    shared: dict[Any, list[Any]] = {}
    for name in app.COMMANDS:
        command = app.command_for([name])
        parts = panels(command)
        own = parts.pop(None)
        parts.pop("Strategy", None)  # these have a table of their own
        needed = (o for o in own if o.required or o.param_type_name == "argument")
        yield f"### {name}"
        yield f"`{' '.join(['neurotrade', name, *map(option_name, needed)])}`"
        yield from (escaped(" ".join(part.split())) for part in command.help.split("\n\n"))
        yield option_table(own)
        more = [f"[{title.lower()}](#{anchor_of(title)})" for title in parts]
        more += ["[the strategy](#each-strategys-settings)"] * ("Ensembles" in parts)
        yield f"It also takes the options for {', '.join(more)}." if more else ""
        shared |= parts
    yield "## Shared options"
    for title, options in shared.items():
        yield from (f"### {title}", groups.NOTES.get(title, ""), option_table(options))
    yield "### Each strategy's settings"
    yield (
        "A command that takes a strategy also takes these options. The link leads to the meaning "
        "and the default of each setting. `--least-sharpe` is called `least_sharpe` there."
    )
    rows = []
    for kind in KINDS:
        parts = panels(app.command_for(["train", kind]))
        names = (
            ", ".join(f"`{option.opts[0]}`" for option in parts.get(title, []))
            for title in ("Strategy", "Training")
        )
        rows.append((f"`{kind}`, {link(model_class(kind), 'library.md')}", *names))
    yield table(["Strategy", "Options", "Only for `train`"], rows)


def pages() -> dict[Path, str]:
    written = {
        "reference/library.md": library_reference,
        "reference/commands.md": command_reference,
    }
    texts = {}
    for name, blocks in written.items():
        guide = (DOCS / name).read_text("utf-8").partition(MARKER)[0]
        texts[DOCS / name] = guide + "\n\n".join([MARKER, *filter(None, blocks())]) + "\n"
    guide = DOCS / "internals/contributing.md"
    texts[guide] = QUOTED.sub(
        lambda block: f"{block[1]}{(DOCS.parent / block[2]).read_text('utf-8')}```",
        guide.read_text("utf-8"),
    )
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8", newline="\n")
    for name in undocumented():
        print(f"{name} has no description.")
