"""The options with which a user says how to read a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from neurotrade.market.jumps import Jumps
from neurotrade.market.times import Duration
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import bounded, check_fields

DATE_ORDERS = ("ymd", "dmy", "mdy")

ColumnChoice = str | Sequence[str | None] | Mapping[str, str | int | None]


@dataclass(frozen=True)
class Options:
    """The options of `read_bars`."""

    columns: ColumnChoice | None = None
    date_order: str | None = bounded(None, choices=DATE_ORDERS)
    decimal: str | None = None
    skip_bad_lines: bool = False
    encoding: str | None = None
    sheet: str | None = None
    symbol: str | None = None
    timezone: str | None = None
    source_timezone: str | None = None
    shift: Duration | None = None
    drop_filler: bool = False
    jumps: Jumps = None
    timeframe: Duration | None = None
    causal: Iterable[str] = ()

    def __post_init__(self) -> None:
        check_fields(self)
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}.')
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f'Unknown encoding {self.encoding!r}. Use a name like "utf-8", "cp1251" or "gbk".'
            ) from error


def hint(name: str, value: str) -> str:
    """An option as it is written in Python and on the command line."""
    return f'{name}="{value}" (--{name.replace("_", "-")} {value})'


def quote(cell: str) -> str:
    """A user's text for a message: short, and with nothing that a terminal would act on."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")
