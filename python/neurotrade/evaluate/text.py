"""Figures and tables as plain text, for the command, the `repr`s and the report alike."""

import math
import textwrap
from collections.abc import Mapping, Sequence

Cells = Sequence[Sequence[str]]  # a table's rows, the titles first


def number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else "n/a"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(cells: Cells) -> str:
    """Names on the left, and the other columns flush right."""
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    titles, *lines = (
        "   ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells
    )
    return "\n".join([titles, "-" * len(titles), *lines])


def wrapped(paragraph: str, width: int = 100) -> str:
    """Lines of at most `width` characters. A path or another long word is never cut."""
    return textwrap.fill(paragraph, max(30, width), break_long_words=False, break_on_hyphens=False)


def facts(texts: Mapping[str, str], width: int = 100) -> str:
    """Each text beside its name."""
    margin, lines = max(map(len, texts), default=0) + 2, []
    for name, text in texts.items():
        block = "\n".join(
            wrapped(line, width - margin) for line in text.splitlines() if line.strip()
        )
        lines.append(name.ljust(margin) + block.replace("\n", f"\n{' ' * margin}"))
    return "\n".join(lines)
