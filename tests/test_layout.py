"""A folder uses only the folders before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYOUTS = {
    "cpp": ("runtime market optimize mlp ops classifier rollout bindings", r'#include "(\w+)/'),
    "python/neurotrade": (
        "_core runtime market trading optimize nn offline strategies evaluate cli",
        r"^\s*(?:from|import) neurotrade(?:\.| import )(\w+)",
    ),
}


@pytest.mark.parametrize("tree", LAYOUTS)
def test_imports_run_one_way(tree):
    order, pattern = LAYOUTS[tree][0].split(), LAYOUTS[tree][1]
    backward = [
        f"{file.relative_to(ROOT)} uses {used}"
        for position, folder in enumerate(order)
        for file in (ROOT / tree / folder).rglob("*.[chp][py]*")
        if file.suffix != ".pyc"
        for used in re.findall(pattern, file.read_text("utf-8"), re.MULTILINE)
        if used not in order[: position + 1]
    ]
    assert backward == []
