"""The manual's examples run, and its links, names and limits are those of the code."""

import functools
import gzip
import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest
from markdown_it import MarkdownIt

import neurotrade as nt
import neurotrade.nn.sequence_layers  # so that Layer.kinds is whole before a test restores it
from neurotrade.cli.app import COMMANDS, command_for
from neurotrade.nn.autograd import ops
from neurotrade.runtime import limits
from neurotrade.strategies.model import KINDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


@functools.cache
def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def inline(page, *kinds):
    return [one for block in blocks(page) for one in block.children or () if one.type in kinds]


def examples(page):
    """In order: the Python blocks, and the words of each command line that runs neurotrade."""
    for block in blocks(page):
        if block.info.split()[:1] == ["python"]:
            yield block
        elif block.type in ("fence", "code_block") and block.info in ("", "sh"):
            for line in block.content.replace("\\\n", " ").splitlines():
                if line.startswith("neurotrade "):
                    yield shlex.split(line, comments=True)[1:]


@pytest.fixture
def scratch_folder(shared, tmp_path, monkeypatch):
    for symbol in ("EURUSD", "GBPUSD"):
        packed = (shared / f"data/{symbol}_H1_mt5_2022-2024.csv.gz").read_bytes()
        (tmp_path / f"{symbol}_H1.csv").write_bytes(gzip.decompress(packed))
    packed = (shared / "data/ticks/EURUSD_ticks_2025-09.csv.gz").read_bytes()
    (tmp_path / "EURUSD_ticks.csv").write_bytes(gzip.decompress(packed))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with mock.patch.dict(KINDS), mock.patch.dict(nt.nn.Layer.kinds):  # which examples add to
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=name)
def test_examples_run(page, scratch_folder, run):
    """A block that is fenced as `python NAME.py` is saved under that name, for later ones."""
    names = {"__name__": "__main__"}
    for example in examples(page):
        if isinstance(example, list):
            run(*example)
        elif file := example.info.split()[1:]:
            Path(*file).write_text(example.content, "utf-8")
        else:
            lines_before = "\n" * (example.map[0] + 1)  # so that errors name the page's line
            exec(compile(lines_before + example.content, page, "exec"), names)


def anchors(page):
    """As GitHub makes them of the headings."""
    found = []
    for opening, title in zip(blocks(page), blocks(page)[1:], strict=False):
        if opening.type == "heading_open":
            found.append(re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-"))
    return {f"{one}-{n}" if n else one for one in found for n in range(found.count(one))}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    broken = []
    for link in inline(page, "link_open", "image"):
        target = link.attrs.get("href") or link.attrs["src"]
        if not target.startswith("https://"):
            path, _, anchor = target.partition("#")
            file = (page.parent / path).resolve() if path else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(target)
    assert broken == []


def options(*words):
    strategy = [word for word in words[1:2] if word in KINDS]
    found = command_for([words[0], *strategy]).params
    return {"--help", *(text for option in found for text in option.opts + option.secondary_opts)}


def exists(code):
    """Whether the library's names and keywords, the command and options, or the path are real."""
    if re.fullmatch(r"(python|cpp|kernels|tests|examples|benchmarks|scripts|docs)/[\w./*-]*", code):
        return any(ROOT.glob(code))
    if re.match(r"neurotrade [a-z]", code):
        words = code.split()[1:]
        typed = {word for word in words if word.startswith("--")}
        return words[0] in COMMANDS and typed <= options(*words)
    if not (found := re.match(r"nt((?:\.[a-z_]\w*|\.[A-Z]+[a-z]\w*|\.[A-Z]+(?<!NAME))+)\b", code)):
        return True
    try:
        value = functools.reduce(getattr, found[1].split(".")[1:], nt)
    except AttributeError:
        return False
    if not (keywords := re.findall(r"[(,] ?(\w+)=", code.partition(").")[0])):
        return True
    known = inspect.signature(value).parameters
    return set(keywords) <= set(known) or any(p.kind is p.VAR_KEYWORD for p in known.values())


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_what_a_page_names_exists(page):
    assert [code.content for code in inline(page, "code_inline") if not exists(code.content)] == []


@pytest.mark.parametrize(
    "code",
    [
        "nt.Brokers",
        "nt.nn.Dense.gone",
        "nt.Broker(fee=1)",
        "neurotrade fit",
        "cpp/gone.hpp",
        "neurotrade train mlp --passes 5",
    ],
)
def test_a_stale_name_is_found(code):
    assert not exists(code)


def test_the_articles_inputs_are_options():
    """A lone option belongs to one of the commands that its section names."""
    for section in (DOCS / "reference/articles.md").read_text("utf-8").split("\n## ")[1:]:
        commands = re.findall(r"`neurotrade ([^`]+)`", section)
        known = set().union(*(options(*command.split()) for command in commands))
        assert set(re.findall(r"`(--[\w-]+)", section)) - known == set()


def test_the_stated_limits_are_the_real_ones():
    rows = re.findall(
        r"\| ([\d,]+) ?(million|billion|MiB|GiB)? \| `(MAX_\w+)` \|",
        (DOCS / "reference/limits.md").read_text("utf-8"),
    )
    units = {"": 1, "million": 10**6, "billion": 10**9, "MiB": 2**20, "GiB": 2**30}
    stated = {key: int(number.replace(",", "")) * units[unit] for number, unit, key in rows}
    assert stated == {key: value for key, value in vars(limits).items() if key.startswith("MAX_")}


def test_the_operations_that_the_departures_name_exist():
    table = (
        (DOCS / "internals/departures.md")
        .read_text("utf-8")
        .split("### The kernels")[1]
        .split("\n## ")[0]
    )
    ours = " ".join(re.findall(r"^\|.*?\|(.*?)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", ours)) - set(vars(ops)) == set()


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(DOCS / "generate.py"))


def test_the_generated_pages_are_up_to_date(generator):
    pages = generator["pages"]()
    stale = [page.name for page, text in pages.items() if page.read_text("utf-8") != text]
    assert not stale, "Run python docs/generate.py"


def test_every_public_name_and_option_is_described(generator):
    assert generator["undocumented"]() == []
