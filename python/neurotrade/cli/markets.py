"""Reads the files of a command: the bars or ticks of one symbol, or of a portfolio."""

from __future__ import annotations  # so that commands without bars do not import them

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import neurotrade as nt
from neurotrade.cli.options import CLOCK_OPTIONS, Given, clock_options
from neurotrade.cli.printing import say
from neurotrade.market import times

USUAL_TIMEFRAME = "H1"  # of bars that are made of ticks


class Markets(NamedTuple):
    by_name: dict[str, nt.Bars]
    ticks: dict[str, nt.Ticks]
    source: str  # the names of the files
    reading: dict[str, Given]  # the options that were applied to each symbol's file

    @property
    def several(self) -> bool:
        return len(self.by_name) > 1

    @property
    def bars(self) -> Any:
        """The bars in the form that the library takes."""
        return self.by_name if self.several else next(iter(self.by_name.values()))

    @property
    def finer(self) -> Any:
        return (self.ticks or None) if self.several else next(iter(self.ticks.values()), None)

    @property
    def clocks(self) -> dict[str, str]:
        """For each symbol, the options that moved its times."""
        return {name: clock_options(options) for name, options in self.reading.items()}

    def require_bars(self, start: str | None, end: str | None) -> None:
        """Refuse --start and --end if no file has a bar between them."""
        if not any(len(bars[start:end]) for bars in self.by_name.values()):
            first = times.format_time(min(bars.seconds[0] for bars in self.by_name.values()))
            last = times.format_time(max(bars.seconds[-1] for bars in self.by_name.values()))
            given = f" from --start {start}" * bool(start) + f" to --end {end}" * bool(end)
            raise nt.InputError(f"There are no bars{given}. The bars go from {first} to {last}.")

    def on_one_clock(self) -> Markets:
        """Refuse a portfolio whose files are in different time zones, and name the option."""
        from neurotrade.trading.markets import checked_markets

        in_utc = [name for name, bars in self.by_name.items() if bars.utc]
        try:
            checked_markets(self.by_name) if self.several else None
        except nt.InputError as error:
            if len(in_utc) in (0, len(self.by_name)):
                advice = f"To give an option for one file, write --shift 2h@{[*self.by_name][-1]}."
                raise nt.InputError(f"{error} {advice}") from None
            raise nt.InputError(
                f"The times of {', '.join(in_utc)} are in UTC, but the other files are in another "
                "time zone. Give that zone with --timezone. For most MetaTrader servers, it is "
                "--timezone Europe/Athens."
            ) from None
        return self


def read(paths: Sequence[Path], reading: Given, timeframe: int | None = None) -> Markets:
    """The bars get the names of their symbols, or of their files if two have the same symbol.

    timeframe: that of a model, for ticks.
    """
    if len({path.resolve() for path in paths}) < len(paths):
        raise nt.InputError("A file is given twice. Give each file once.")
    if len(paths) > 1 and "symbol" in reading:
        raise nt.InputError(
            "--symbol is for one file. Add a part of that file's name, as in "
            f"--symbol {reading['symbol']}@{paths[0].stem}."
        )
    options = options_by_file(paths, reading)
    zoned = len(paths) > 1 and bool({"timezone", "source_timezone"} & reading.keys())
    found = {p: _opened(p, _without_clock(own) if zoned else own) for p, own in options.items()}
    if zoned:
        options = _zones_by_file(found, reading)
        found = {path: _moved(path, found[path], options[path]) for path in paths}
    bars = {path: _as_bars(path, found[path], options[path], timeframe) for path in paths}
    for path in paths:
        if bars[path].symbol is None and len(paths) > 1:
            raise nt.InputError(
                f"{path} does not tell its symbol. Put the symbol in the file's name, or give it "
                f'as in --symbol "EURUSD@{path.stem}".'
            )
    symbols = [one.symbol or path.stem for path, one in bars.items()]
    names = symbols if len({*symbols}) == len(symbols) else map(str, paths)
    named = dict(zip(names, paths, strict=True))
    return Markets(
        {name: bars[path] for name, path in named.items()},
        {name: found[path] for name, path in named.items() if found[path] is not bars[path]},
        ", ".join(path.name for path in paths),
        {name: options[path] for name, path in named.items()},
    )


def options_by_file(paths: Sequence[Path], reading: Given) -> dict[Path, Given]:
    """A key "shift@gold" is the option `shift` for the files with "gold" in their names."""
    shared = {key: value for key, value in reading.items() if "@" not in key}
    options = {path: dict(shared) for path in paths}
    for key in [key for key in reading if key not in shared]:
        name, _, part = key.partition("@")
        meant = [path for path in paths if part.lower() in path.name.lower()]
        typed = f"{reading[key]}@{part}"
        if not meant and len(paths) > 1:
            raise nt.InputError(
                f"--{name.replace('_', '-')} {typed} is for a file with {part!r} in its name, but "
                "there is no such file. After the @, write a part of the file's name."
            )
        for path in meant or paths:
            # The @ can belong to the value, as in --symbol AAPL@NASDAQ for AAPL@NASDAQ_H1.csv.
            whole = not meant or typed.lower() in path.name.lower()
            options[path][name] = typed if whole else reading[key]
    return options


def is_of_ticks(path: Path, reading: Given) -> bool:
    from neurotrade.market.reading.options import Options
    from neurotrade.market.reading.ticks.reader import holds_ticks

    given = Options(**reading)
    return holds_ticks(path, given.columns, given.encoding)


def _opened(path: Path, options: Given) -> Any:
    """The file's bars or ticks."""
    if not is_of_ticks(path, options):
        return nt.read_bars(path, **options)
    times.parse_duration(options.get("timeframe") or USUAL_TIMEFRAME)  # before the long wait
    accepted = inspect.signature(nt.read_ticks).parameters
    return nt.read_ticks(path, **{name: v for name, v in options.items() if name in accepted})


def _as_bars(path: Path, prices: Any, options: Given, timeframe: int | None) -> nt.Bars:
    if isinstance(prices, nt.Bars):
        return prices
    if not (length := options.get("timeframe") or (timeframe and times.timeframe_name(timeframe))):
        say(f"{path} has ticks. They make {USUAL_TIMEFRAME} bars, unless you give --timeframe.")
    try:
        return prices.bars(length or USUAL_TIMEFRAME, jumps=options.get("jumps"))
    except nt.InputError as error:
        raise nt.InputError(f"{path}: {error}") from None


def _without_clock(options: Given, names: Sequence[str] = CLOCK_OPTIONS) -> Given:
    return {key: value for key, value in options.items() if key not in names}


def _zones_by_file(found: dict[Path, Any], reading: Given) -> dict[Path, Given]:
    """Where only some files are in UTC, --source-timezone is the zone of the other files.

    Without that option, the other files are taken to be on the wanted clock already.
    """
    paths = list(found)
    options = options_by_file(paths, reading)
    if len({prices.utc for prices in found.values()}) == 1:
        return options
    in_utc = options_by_file(paths, _without_clock(reading, ["source_timezone"]))
    unmoved = options_by_file(paths, _without_clock(reading))
    for path, prices in found.items():
        if prices.utc:
            options[path] = in_utc[path]
        elif "source_timezone" not in options[path]:
            options[path] = unmoved[path]
    return options


def _moved(path: Path, prices: Any, options: Given) -> Any:
    zone, source = options.get("timezone"), options.get("source_timezone")
    daily = isinstance(prices, nt.Bars) and prices.timeframe >= times.DAY
    if not prices.utc and (daily or (zone and not source)):  # offsets are read only when asked for
        return _opened(path, options)
    try:
        prices = prices.to_timezone(zone or "UTC", source) if zone or source else prices
        return prices.shift_time(options["shift"]) if "shift" in options else prices
    except nt.InputError as error:
        raise nt.InputError(f"{path}: {error}") from None
