"""Writes the manual's reference from the code: python docs/generate.py

Each page keeps what stands above its marker. A docstring's `name: text` lines become a list, and a
member whose docstring starts with "Internal" is left out.
"""

import functools
import inspect
import itertools
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import neurotrade as nt
from neurotrade.cli import app
from neurotrade.runtime.settings import DESCRIPTION, Configured
from neurotrade.strategies.classifier.autoencoder import ENCODERS
from neurotrade.strategies.model import KINDS, model_class

DOCS = Path(__file__).parent
MARKER = "<!-- The rest is written by docs/generate.py. Change the code, not this page. -->"

FOLDERS = {
    "market": "Bars and symbols",
    "trading": "Trading",
    "strategies": "Models",
    "live": "Models",
    "evaluate": "Judging",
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
# Calls return these, but `nt` does not name them.
UNNAMED = (
    "live.stream:ModelStream",
    "strategies.classifier.scores:Scores",
    "strategies.gym.envs:TradingEnv",
    "strategies.gym.envs:TradingVectorEnv",
)
# Users get these from calls, so their constructors are not shown.
RETURNED = re.compile(
    r"^(?!nt)|(Result|Verdict|Report|Check|Comparison|Best|Tensor|Loss|Trajector.*|Objective"
    r"|Error|Warning)$"
)
MOST_SHOWN = 10  # parameters in a signature
FILE_HOOKS = ("to_stored", "from_stored")
QUOTED = re.compile(r"(^```cpp (\S+)\n).*?^```", re.MULTILINE | re.DOTALL)  # a whole file of ours


def sections() -> dict[str, dict[str, Any]]:
    """Every public object by its name, under the title of its section."""
    found: dict[str, dict[str, Any]] = {title: {} for title in FOLDERS.values()}
    for name in sorted(nt.__all__, key=str.lower):
        if not inspect.ismodule(value := getattr(nt, name)):
            found[FOLDERS[value.__module__.split(".")[1]]][f"nt.{name}"] = value
    found["What the models return"] = {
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


def entry(name: str, value: Any, constructor: bool = True) -> tuple[str, str, list[str]]:
    """How it is called, its prose, and its list of parameters and attributes."""
    text, parameters = docstring(value), {}
    fields = {names: " ".join(line.split()) for names, line in DESCRIPTION.findall(text)}
    if (
        (constructor and inspect.isclass(value))
        or inspect.isfunction(value)
        or inspect.ismethod(value)
    ):
        given = inspect.signature(value).parameters.values()
        parameters = {p.name: p.replace(annotation=p.empty) for p in given if p.name != "self"}
        shown = [*parameters.values()]
        if len(shown) > MOST_SHOWN:  # the list has the rest
            shown = [p for p in shown if p.kind != p.KEYWORD_ONLY or p.name not in fields]
        more = "" if len(shown) == len(parameters) else ", ..." if shown else "..."
        name += f"{str(inspect.Signature(shown))[:-1]}{more})"
        name = re.sub(r"<object object at \w+>", "...", name)  # a default that means "not given"
    listed = [f"- `{parameters.get(key, key)}`: {escaped(line)}" for key, line in fields.items()]
    return name, escaped(re.sub(r"\n{3,}", "\n\n", DESCRIPTION.sub("", text)).strip()), listed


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
    call, prose, listed = entry(name, value, not RETURNED.search(name))
    yield from (f"`{call}`" if call != name else "", prose, "\n".join(listed))
    if not inspect.isclass(value):
        return
    yield from presets(value)
    own, elsewhere = [], {}
    for key, owner, member in members(value):
        home = owner if id(owner) in links() else seen.setdefault((owner, key), value)
        if home is not value and (home is owner or "\n" in docstring(member)):  # else it is short
            elsewhere.setdefault(home, []).append(f"`{key}`")
            continue
        on_class = isinstance(vars(owner)[key], classmethod | staticmethod)
        call, prose, listed = entry(f"{value.__name__ if on_class else ''}.{key}", member)
        own += [f"- **`{call}`** {' '.join(prose.split())}", *(f"  {line}" for line in listed)]
    yield "\n".join(own)
    yield " ".join(f"As in {link(home)}: {', '.join(keys)}." for home, keys in elsewhere.items())


def library_reference() -> Iterator[str]:
    yield "| | |\n|---|---|\n" + "\n".join(
        f"| {title} | {', '.join(map(link, entries.values()))} |"
        for title, entries in sections().items()
    )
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
    def row(option: Any) -> str:
        text = escaped(option.help or "").replace("|", r"\|")
        return f"| `{option_name(option)}` | {text} |"

    return "| | |\n|---|---|\n" + "\n".join(map(row, options)) if options else ""


def panels(command: Any) -> dict[str | None, list[Any]]:
    found: dict[str | None, list[Any]] = {None: []}
    for option in command.params:
        found.setdefault(getattr(option, "group", None), []).append(option)
    return found


def command_reference() -> Iterator[str]:
    yield "## Commands"
    shared: dict[str | None, list[Any]] = {}
    for name in app.COMMANDS:
        command = app.command_for([name])
        groups = panels(command)
        own = groups.pop(None)
        groups.pop("Strategy", None)  # these have a table of their own
        needed = (option_name(option) for option in own if option.required)
        yield from (f"### {name}", f"`{' '.join(['neurotrade', name, *needed])}`")
        yield escaped(" ".join(command.help.split()))
        yield option_table(own)
        more = [f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in groups]
        yield f"Also the options for {', '.join(more)}." if more else ""
        shared |= groups
    yield "## Shared options"
    for title, options in shared.items():
        yield from (f"### {title}", option_table(options))
    yield "### Each strategy's settings"
    yield "A command that takes a strategy also takes these. Each is described with its class."
    rows, fitting = [], {}
    for kind in KINDS:
        groups = panels(app.command_for(["train", kind]))
        names = ", ".join(f"`{option.opts[0]}`" for option in groups["Strategy"])
        rows.append(f"| `{kind}`, {link(model_class(kind), 'library.md')} | {names} |")
        fitting[kind] = groups.get("Training", [])
    yield "| | |\n|---|---|\n" + "\n".join(rows)
    yield " ".join(
        f"`train {kind}` also takes {' and '.join(f'`{option.opts[0]}`' for option in options)}."
        for kind, options in fitting.items()
        if options
    )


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
