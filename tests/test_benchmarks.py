"""The benchmarks' own logic, and that the survey leaves nothing out. Nothing is timed here."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import neurotrade as nt

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


def test_the_manual_shows_every_benchmark_once(load):
    written = [
        f"{path.parent.name}.{path.stem}.{node.name}"
        for path in BENCHMARKS.glob("*/*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef)
        and node.returns
        and ast.unparse(node.returns) == "Rows"
    ]
    shown = [
        name for names in load("harness.pages").benchmarks_by_page().values() for name in names
    ]
    assert sorted(shown + load("run").SURVEY) == sorted(written)


def test_what_the_benchmarks_import_from_us_exists():
    """The peers are not installed here, so most of these files cannot be imported."""
    imports = [
        node
        for path in BENCHMARKS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("neurotrade")
    ]
    assert imports
    for node in imports:
        exec(ast.unparse(node), {})


def test_a_goal_is_met_missed_or_at_the_limit(load):
    tables = load("harness.tables")
    rows = [
        tables.contest("fast", {tables.OURS: 1, "slow peer": 9, "quick peer": 2}),
        tables.contest("bound", {tables.OURS: 1, "peer": 1.2}, limit=(0.75, "peak")),
        tables.contest("near", {tables.OURS: 1, "peer": 1.9}, limit=(0.65, "peak")),
        tables.contest("a|b", {tables.OURS: 1, "peer": 2}, goal=3),
        tables.alone("large", 12, at_most=10),
    ]
    assert rows[0]["best peer"] == "quick peer 2 s"
    assert tables.gaps(rows).splitlines() == [
        "Of 5 goals, 1 are met, 1 are at the machine's limit and 3 are missed.",
        "",
        "| job | ratio | goal |",
        "| --- | --- | --- |",
        "| a\\|b | 2.00x | 3x: **missed** |",
        "| large |  | at most 10 s: **missed** |",
        "| near | 1.90x | 2x: **missed** |",
    ]


def test_writing_a_page_changes_only_its_blocks(load, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before.\n\n<!-- a.b -->\nOld.\n<!-- end -->\n\nAfter.\n")
    load("harness.pages").write(page, {"a.b": {"method": "How.", "rows": [{"x": 1, "_y": 2}]}})
    table = "| x |\n| --- |\n| 1 |"
    assert (
        page.read_text()
        == f"Before.\n\n<!-- a.b -->\n\nHow.\n\n{table}\n\n<!-- end -->\n\nAfter.\n"
    )


@pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")
def test_the_survey_runs_and_has_every_function_and_command(load, shared, tmp_path, monkeypatch):
    from neurotrade.cli.app import COMMANDS

    monkeypatch.chdir(tmp_path)
    jobs = load("survey.jobs")
    scene = jobs.Scene(load("harness.data").bars_of("GOOGL")[-500:], tmp_path)
    for job in jobs.CALLS.values():
        job(scene)()
    functions = {name for name in nt.__all__ if inspect.isfunction(getattr(nt, name))}
    surveyed = set(re.findall(r"\w+", " ".join(jobs.CALLS)))
    assert functions - surveyed == {"get_threads", "set_threads"}
    commands = jobs.commands(scene) | jobs.commands_without_bars(scene)
    assert {words[0] for words in commands.values()} >= set(COMMANDS)
