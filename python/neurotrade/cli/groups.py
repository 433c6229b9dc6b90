"""Options that come from the library's own signatures, so that each setting is declared once.

A command asks for a group of options by taking a parameter of that group's name, and gets a dict
of those that were typed. An option's help is the docstring line that starts with its name.
"""

import contextlib
import inspect
import os
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import strategies
from neurotrade.cli.options import Given, help_of, literal, single
from neurotrade.features.listing import from_text
from neurotrade.strategies.model import KINDS

_Sources = dict[str, Any]  # the functions or classes whose parameters are a group's options


_COSTS, _READING = "Account and costs", "Reading the file"
NOTES = {
    _READING: "An option applies to all files. To give a value for one file, add @ and a part of "
    "the file's name, as in --shift 2h@gold."
}


class GroupOption(click.Option):
    """The option for `setting`, whose value goes into the dict of the command's parameter `key`."""

    def __init__(
        self, name: str, setting: inspect.Parameter, key: str, group: str, help: str
    ) -> None:
        flag, option = isinstance(setting.default, bool), name.replace("_", "-")
        declared = f"--{option}/--no-{option}" if flag else f"--{option}"
        # Without this, a repeated option would replace the first value.
        several = setting.name == "features" or (key == "reading" and not flag)
        metavar = None if flag else "VALUE"
        super().__init__(
            [declared, name], default=None, metavar=metavar, multiple=several, help=help
        )
        self.setting, self.key, self.group = setting, key, group

    def values_of(self, typed: str | bool | tuple[str, ...]) -> Given:
        """A reading option for some files only, as in "2h@gold", gets the key "shift@gold"."""
        name = self.setting.name
        if not isinstance(typed, tuple):
            return {name: self._value_of(typed)}
        if self.key != "reading":
            return {name: from_text(",".join(typed))}
        values = {}
        for text in typed:
            value, _, part = text.rpartition("@")
            key, value = (f"{name}@{part}", value) if value and part else (name, text)
            values[key] = self._value_of(value)
        return values

    def _value_of(self, typed: str | bool) -> Any:
        setting = self.setting
        if self.key == "reading" and not str(typed).strip():  # as from a variable that is not set
            raise nt.InputError(f"{self.opts[0]} is empty. Give it a value, or leave it out.")
        if isinstance(typed, bool) or setting.annotation in (str, str | None):
            return typed
        if setting.name == "commission" and (parts := re.fullmatch(r"(\d+),(\d*[1-9]\d*)", typed)):
            raise nt.InputError(
                f"--commission {typed} could be one number or two. For one number, write "
                f"{parts[1]}.{parts[2]}. For entry and exit, write {parts[1]}.0,{parts[2]}.0."
            )
        is_number = setting.annotation in (int, float, int | None, float | None)
        grid = f" To try several values in a sweep, write --grid {setting.name}={typed}."
        advice = grid if self.key == "settings" else ""
        value = single(self.opts[0], typed, advice) if is_number else literal(typed)
        return _names(value) if isinstance(value, str) and setting.default == () else value


class GroupedCommand(click.Command):
    """A module's `command`, with each group spread out into its options.

    `words` follow the command's name. The module may have further `GROUPS`, and the `STRATEGIES`
    that it runs if the words name none.
    """

    def __init__(self, name: str, summary: str, module: ModuleType, words: list[str]) -> None:
        own = module.command
        text = f"{summary}\n\n{inspect.cleandoc(own.help or '')}".strip()
        super().__init__(name, callback=own.callback, params=list(own.params), help=text)
        wanted = inspect.signature(own.callback).parameters
        named = strategies.named_in(words) if "settings" in wanted else []
        if not named and not {"-h", "--help"} & set(words):
            named = getattr(module, "STRATEGIES", [])
        classes = {name: strategies.class_named(name) for name in named}
        groups: dict[str, tuple[_Sources, str]] = {
            "costs": ({"": nt.Broker}, _COSTS),
            "reading": ({"": nt.read_bars} if "reading" in wanted else {}, _READING),
            **{
                key: ({"": one}, title)
                for key, (one, title) in getattr(module, "GROUPS", {}).items()
            },
            "settings": (classes, "Strategy"),
            "fitting": ({n: c.fit for n, c in classes.items() if hasattr(c, "fit")}, "Training"),
        }
        self._lacks_strategy = "settings" in wanted and not named
        self._keys = [key for key in groups if key in wanted]
        for key in self._keys:
            sources, title = groups[key]
            taken = {
                word for p in self.params for word in (p.name, p.opts[0][2:].replace("-", "_"))
            }
            for setting, text in _settings(key, sources):
                name = f"strategy_{setting.name}" if setting.name in taken else setting.name
                self.params.append(GroupOption(name, setting, key, title, text))
        if "settings" in wanted:
            for setting, text in _settings("settings", {"": strategies.ensemble}):
                if all(setting.name != one.name for one in self.params):  # a strategy's own wins
                    option = GroupOption(setting.name, setting, "settings", "Ensembles", text)
                    self.params.append(option)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = list(args)  # Click empties the list
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter as error:
            if self._lacks_strategy and any(map(os.path.isfile, words)) and self.name != "compare":
                raise click.UsageError(strategies.NAME_IT_FIRST, ctx) from error
            raise
        except click.NoSuchOption as error:
            if not self._lacks_strategy:
                raise
            raise click.UsageError(
                f"The command has no option {error.option_name}, and no strategy is named. If the "
                f"option is a strategy's setting, name one of {', '.join(KINDS)} or FILE.py:CLASS.",
                ctx,
            ) from error

    def invoke(self, ctx: click.Context) -> Any:
        given: dict[str, Given] = {key: {} for key in self._keys}
        for option in self.params:
            if isinstance(option, GroupOption):
                typed = ctx.params.pop(str(option.name))
                if typed not in (None, ()):
                    given[option.key] |= option.values_of(typed)
        ctx.params |= given
        if not ctx.params.get("as_json"):
            return super().invoke(ctx)
        ctx.obj = sys.stdout  # for the JSON alone: a user's strategy may print too
        with contextlib.redirect_stdout(sys.stderr):
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for one in self.get_params(ctx):
            if isinstance(one, click.Option) and (record := one.get_help_record(ctx)):
                sections.setdefault(getattr(one, "group", "Options"), []).append(record)
        for title in sorted(sections, key=(_COSTS, _READING).__contains__):  # the long lists last
            with formatter.section(title):
                if title in NOTES:
                    formatter.write_text(NOTES[title])
                    formatter.write_paragraph()
                formatter.write_dl(sections[title], col_max=24)


def _names(typed: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, typed.split(","))))


def _settings(key: str, sources: _Sources) -> Iterator[tuple[inspect.Parameter, str]]:
    """Each option of a group, with its help. With several strategies, the help names them."""
    found: dict[str, tuple[inspect.Parameter, dict[str, list[str]]]] = {}
    for owner, source in sources.items():
        for name, setting in strategies.parameters_of(source).items():
            if _is_option(key, setting):
                owners = found.setdefault(name, (setting, {}))[1]
                owners.setdefault(help_of(source, setting), []).append(owner)
    for setting, owners in found.values():
        labelled = (f"{', '.join(names)}: {text}" for text, names in owners.items())
        yield setting, " ".join(labelled if len(sources) > 1 else owners)


def _is_option(key: str, setting: inspect.Parameter) -> bool:
    if key in ("reading", "fitting"):
        return setting.kind is setting.KEYWORD_ONLY and setting.name != "progress"
    variadic = setting.kind in (setting.VAR_POSITIONAL, setting.VAR_KEYWORD)
    # The symbol comes with the bars.
    return not variadic and (key, setting.name) != ("costs", "symbol")
