"""Every Python example of the manual runs, and every link leads somewhere."""

import gzip
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name
)
def test_examples_run(page, shared, tmp_path, monkeypatch):
    packed = (shared / "data/EURUSD_H1_mt5_2022-2024.csv.gz").read_bytes()
    (tmp_path / "EURUSD_H1.csv").write_bytes(gzip.decompress(packed))
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        lines_before = "\n" * text.count("\n", 0, example.start(1))  # so that errors name the line
        exec(compile(lines_before + example[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", EXAMPLE.sub("", page.read_text("utf-8"))
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
