"""The manual's examples run, and its links, names and limits are those of the code."""

import functools
import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import neurotrade as nt
from neurotrade._core import runtime
from neurotrade.cli.app import COMMANDS, command_for
from neurotrade.nn.autograd import ops
from neurotrade.runtime import limits
from neurotrade.strategies.model import KINDS

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
GUIDE = sorted((DOCS / "guide").glob("*.md"))

refresh = SimpleNamespace(**runpy.run_path(str(DOCS / "refresh.py")))
blocks = functools.cache(refresh.blocks)


def name(page):
    return page.relative_to(ROOT).as_posix()


def inline(page, *kinds):
    return [one for block in blocks(page) for one in block.children or () if one.type in kinds]


def commands(page):
    return [words for block in blocks(page) for words in refresh.commands(block)]


def has_examples(page):
    return bool(commands(page)) or any(map(refresh.is_python, blocks(page)))


def wording(output):
    """The words alone. Figures follow the rounding of a machine, and hashes follow the code."""
    return re.sub(r"[\da-f]{24}|[-+]?\d[\d,.]*|-{3,}", "#", output).split()


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=name)
def test_examples_run(page, shared, tmp_path):
    """They also print what the page shows. docs/refresh.py explains the fences."""
    run_already = commands(DOCS / "guide/tutorial.md") if page == README else ()
    with refresh.working_in(tmp_path, shared):
        shown = refresh.run_examples(page, but=run_already)
    if runtime.active_isa() == refresh.ISA:  # on another one, even a ranking can differ
        for block in shown:
            assert wording(block.written) == wording(block.printed), "Run python docs/refresh.py"
            assert not refresh.lacks_its_words(block)


def test_only_the_figures_of_an_output_may_differ():
    assert wording("it made 1,024.50 USD\n----") == wording("it  made -3.1 USD\n------")
    assert wording("it made 3.10 USD") != wording("it lost 3.10 USD")


def test_the_guide_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in GUIDE) < 15_000


def test_the_guide_shows_every_command():
    text = " ".join(page.read_text("utf-8") for page in GUIDE)
    assert [command for command in COMMANDS if f"neurotrade {command}" not in text] == []


def anchors(page):
    """As GitHub makes them of the headings."""
    found = []
    for opening, title in zip(blocks(page), blocks(page)[1:], strict=False):
        if opening.type == "heading_open":
            found.append(re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-"))
    return {f"{one}-{n}" if n else one for one in found for n in range(found.count(one))}


def links(page):
    """The file and the anchor of each link and picture, but for those to the web."""
    for link in inline(page, "link_open", "image"):
        target = link.attrs.get("href") or link.attrs["src"]
        if not target.startswith("https://"):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page_and_picture():
    reached, waiting = {README}, [README]
    while waiting:
        found = {file for file, _ in links(waiting.pop())} - reached
        reached |= found
        waiting += [file for file in found if file in PAGES]
    assert {*PAGES, *(DOCS / "guide/pictures").iterdir()} - reached == set()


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
    codes = [code.content for code in inline(page, "code_inline")]
    codes += [line for one in blocks(page) if one.info == "bat" for line in one.content.split("\n")]
    assert [code for code in codes if not exists(code)] == []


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


def test_the_reference_shows_every_default():
    """The other pages leave the defaults to it."""
    sections = (DOCS / "reference/library.md").read_text("utf-8").split("\n### ")
    lines = {title: rest for title, *rest in map(str.splitlines, sections)}
    missing = []
    for title in ("Broker", "read_bars", "backtest", "Trader", "Forecaster", "CWBC", "Bars"):
        for key, parameter in inspect.signature(getattr(nt, title)).parameters.items():
            if parameter.default is not parameter.empty:
                row = rf"\| [^|]*`{key}`[^|]*\|[^|]*`{re.escape(repr(parameter.default))}`"
                shown = rf"{row}|.*\b{key}={re.escape(repr(parameter.default))}"
                if not any(re.match(shown, line) for line in lines[f"nt.{title}"]):
                    missing.append(f"{title} {key}")
    assert missing == []
