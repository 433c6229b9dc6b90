"""Small pieces of HTML, for objects that show themselves in a notebook. All text is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape


def block(*parts: str) -> str:
    return f'<div style="max-width: 900px">{"".join(parts)}</div>'


def lead(headline: str, text: str = "") -> str:
    return f"<p><strong>{escape(headline)}{':' * bool(text)}</strong> {escape(text)}</p>"


def facts(texts: Mapping[str, str]) -> str:
    rows = (_row("td", cells, "left") for cells in texts.items())
    return f"<table>{''.join(rows)}</table>" if texts else ""


def table(cells: Sequence[Sequence[str]]) -> str:
    """The first row holds the titles."""
    rows = (_row("td" if place else "th", row, "right") for place, row in enumerate(cells))
    return f"<table>{''.join(rows)}</table>"


def remarks(texts: Iterable[str]) -> str:
    return "".join(f"<p><small>{escape(text)}</small></p>" for text in texts)


def _row(tag: str, cells: Sequence[str], align: str) -> str:
    shown = (
        f'<{tag} style="padding: 3px 8px; text-align: {align if place else "left"}">'
        f"{escape(cell)}</{tag}>"
        for place, cell in enumerate(cells)
    )
    return f"<tr>{''.join(shown)}</tr>"
