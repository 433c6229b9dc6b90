"""Runs the guide's examples, and writes what they print and their pictures into the guide.

    python docs/refresh.py [PAGE.md ...]

tests/test_docs.py runs the examples of every page with the same code. The fences mean:

    sh, or none     Each line that starts with "neurotrade " runs.
    python          The block runs. With `python NAME.py` it is saved under that name instead.
    text output     All that the example before it prints, and its warnings.
    text verdict    Only the verdict at the end of that.
    text error      The message with which the command before it is refused.
    bat             Commands that need Windows or a terminal. Only their options are checked.

Words after `output`, `verdict` or `error` must be in the text. They guard what the page says of it.
"""

import contextlib
import gzip
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import click
from markdown_it import MarkdownIt

import neurotrade as nt
import neurotrade.nn.sequence_layers  # so that Layer.kinds is whole before it is restored
from neurotrade._core import runtime
from neurotrade.cli.app import main
from neurotrade.evaluate.verdict import HEADLINES
from neurotrade.strategies.model import KINDS

GUIDE = Path(__file__).resolve().parent / "guide"
WIDTH = 100
# Training amplifies rounding, so the output is always that of one instruction set.
ISA = "avx2"
# The files that the examples may read, and where they are in the folder `shared`.
FILES = {
    "EURUSD_H1.csv": "data/EURUSD_H1_mt5_2022-2024.csv.gz",
    "GBPUSD_H1.csv": "data/GBPUSD_H1_mt5_2022-2024.csv.gz",
    "EURGBP_H1.csv": "data/EURGBP_H1_mt5_2022-2024.csv.gz",
    "EURUSD_utc.csv": "data/EURUSD_H1_dukascopy_2023-2024.csv.gz",
    "EURUSD_ticks.csv": "data/ticks/EURUSD_ticks_2025-09.csv.gz",
    "ReportTester.xlsx": "golden/reports/mt5_tester_28_symbols.xlsx",
    "prices.csv": "cases/EURUSD_H1_plain.csv",
    "broken.csv": "cases/EURUSD_H1_five_bad_lines.csv",
    "share.csv": "cases/share_split.csv",
}
# An example that writes NAME.html gets pictures/NAME.png, down to the part that holds this element.
PICTURES = {"compare": "#rivals", "report": "#equity", "planted": "#equity", "audit": "#equity"}


class Shown(NamedTuple):
    """A block of output on a page, and what belongs in it."""

    lines: slice  # of the page, without the fences
    written: str
    printed: str
    needed: str  # the words that the page relies on


class Terminal(io.StringIO):
    """The commands lay their text out for a person only if they print to a terminal."""

    def isatty(self):
        return True


def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def commands(block):
    """The words of each line that runs neurotrade."""
    if block.type not in ("fence", "code_block") or block.info not in ("", "sh"):
        return []
    lines = block.content.replace("\\\n", " ").splitlines()
    return [shlex.split(one, comments=True)[1:] for one in lines if one.startswith("neurotrade ")]


def is_python(block):
    return block.info.split()[:1] == ["python"]


def shows(block):
    """The kind of a block of output and the words that it needs, or None for another block."""
    found = re.fullmatch(r"text (output|verdict|error) ?(.*)", block.info)
    return found and found.groups()


@contextlib.contextmanager
def working_in(folder, shared):
    for name, source in FILES.items():
        content = (shared / source).read_bytes()
        (folder / name).write_bytes(gzip.decompress(content) if source.endswith(".gz") else content)
    with (
        contextlib.chdir(folder),
        mock.patch.object(sys, "path", [str(folder), *sys.path]),
        mock.patch.dict("os.environ", COLUMNS=str(WIDTH)),
        mock.patch.dict(KINDS),  # examples add to these two
        mock.patch.dict(nt.nn.Layer.kinds),
    ):
        yield


def run_command(words, refused=False):
    """Returns what the command prints, without its progress and the names of its files."""
    out, err = Terminal(), io.StringIO()
    status = None
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(words)
        except SystemExit as ended:
            status = ended.code
    assert status == (2 if refused else 0), f"neurotrade {shlex.join(words)}\n{err.getvalue()}"
    warnings = re.findall(r"^Warning: .*\n", err.getvalue(), re.MULTILINE)
    return err.getvalue() if refused else "".join(warnings) + click.unstyle(out.getvalue())


def run_python(block, page, names):
    out = io.StringIO()
    if file := block.info.split()[1:]:
        Path(*file).write_text(block.content, "utf-8")
    else:
        lines_before = "\n" * (block.map[0] + 1)  # so that errors name the page's line
        with contextlib.redirect_stdout(out):
            exec(compile(lines_before + block.content, page, "exec"), names)
    return out.getvalue()


def verdict_in(printed):
    *_, last = re.finditer(f"^({'|'.join(HEADLINES.values())}):", printed, re.MULTILINE)
    return printed[last.start() :]


def wrapped(printed):
    """Long sentences are broken at WIDTH, so that the reader need not scroll. Tables are not."""
    lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
    fill = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False).fill
    return "".join(f"{line if '   ' in line else fill(line)}\n" for line in lines)


def run_examples(page, but=()):
    """Runs a page's examples in order, but for the given commands. Returns a list of `Shown`."""
    code = [block for block in blocks(page) if block.type in ("fence", "code_block")]
    if any(map(shows, code)) and ISA in runtime.supported_isas():
        runtime.set_isa(ISA)
    names, printed, shown = {"__name__": "__main__"}, "", []
    for block, following in zip(code, [*map(shows, code[1:]), None], strict=False):
        if is_python(block):
            printed = run_python(block, page, names)
        for words in commands(block):
            if words not in but:
                last = words == commands(block)[-1]
                printed = run_command(words, bool(last and following and following[0] == "error"))
        if shows(block):
            kind, needed = shows(block)
            text = verdict_in(printed) if kind == "verdict" else printed
            lines = slice(block.map[0] + 1, block.map[1] - 1)
            shown.append(Shown(lines, block.content, wrapped(text), needed))
    return shown


def lacks_its_words(shown):
    return shown.needed not in " ".join(shown.printed.split())


def take_picture(report):
    from PIL import Image
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1000, "height": 800})
        tab.goto(report.as_uri())
        last = PICTURES[report.stem]
        tab.wait_for_selector(f"{last} svg")
        box = tab.locator("section", has=tab.locator(last)).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1000, "height": box["y"] + box["height"] + 8}
        picture = Image.open(io.BytesIO(tab.screenshot(clip=clip, full_page=True)))
    small = picture.convert("RGB").quantize(256, dither=Image.Dither.NONE)
    small.save(GUIDE / f"pictures/{report.stem}.png", optimize=True)


def refresh(page, shared):
    """Returns a line for each block whose output lacks the words that the page relies on."""
    with tempfile.TemporaryDirectory() as folder, working_in(Path(folder), shared):
        shown = run_examples(page)
        for report in Path(folder).glob("*.html"):
            if report.stem in PICTURES:
                take_picture(report)
    lines = page.read_text("utf-8").splitlines(keepends=True)
    for one in reversed(shown):
        lines[one.lines] = [one.printed]
    page.write_text("".join(lines), "utf-8", newline="\n")
    return [
        f"{page.name}: the output no longer says {one.needed!r}, so check the text around it."
        for one in filter(lacks_its_words, shown)
    ]


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]] or sorted(GUIDE.glob("*.md"))
    changed = [line for page in pages for line in refresh(page, GUIDE.parents[2] / "shared")]
    sys.exit("\n".join(changed) or None)
