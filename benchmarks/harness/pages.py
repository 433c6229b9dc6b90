"""The generated blocks in the manual's pages."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import tables
from harness.data import ROOT

BLOCK = re.compile(r"^<!-- ([\w.]+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
GAPS = "gaps"  # no benchmark, but a summary of the page's others


def benchmarks_by_page() -> dict[Path, list[str]]:
    found = {
        page: [name for name in BLOCK.findall(page.read_text("utf-8")) if name != GAPS]
        for page in sorted((ROOT / "docs").rglob("*.md"))
    }
    return {page: names for page, names in found.items() if names}


def write(page: Path, results: Mapping[str, Any]) -> None:
    """`results` has the "method" and the "rows" of each of the page's benchmarks."""

    def block(match: re.Match[str]) -> str:
        if match[1] == GAPS:
            parts = [tables.gaps([row for each in results.values() for row in each["rows"]])]
        else:
            parts = [results[match[1]]["method"], tables.markdown(results[match[1]]["rows"])]
        return "\n\n".join([f"<!-- {match[1]} -->", *parts, "<!-- end -->"])

    page.write_text(BLOCK.sub(block, page.read_text("utf-8")), "utf-8")
