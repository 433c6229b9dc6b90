"""Runs the benchmarks and writes their tables into the manual. `scripts/benchmark` calls this.

A benchmark is a function that yields the rows of one table, and whose docstring is its method. A
page of docs/ asks for it by name, between `<!-- speed.advisor.fitness -->` and `<!-- end -->`.
Results are kept in build/benchmarks, and a page is written once all of its tables are there, so
that no page mixes machines.
"""

import argparse
import importlib
import inspect
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

from harness import pages, tables
from harness.data import ROOT
from harness.machine import Unavailable

RESULTS = ROOT / "build" / "benchmarks"
SURVEY = ["survey.times.calls", "survey.times.commands"]  # run only when asked for


def result_file(name: str) -> Path:
    return RESULTS / f"{name}.json"


def measure(name: str) -> None:
    module, function = name.rsplit(".", 1)
    benchmark = getattr(importlib.import_module(module), function)
    warnings.simplefilter("ignore")  # of models that learn little, and of the peers' deprecations
    try:
        table = {"method": inspect.getdoc(benchmark), "rows": list(benchmark())}
    except Unavailable as reason:
        print(f"Skipped: {reason}.")
        return
    result_file(name).write_text(json.dumps(table), "utf-8")
    slowest_first = sorted(table["rows"], key=lambda row: -row.get("_seconds", 0))
    print(tables.markdown(slowest_first), end="\n\n", flush=True)


def measure_apart(name: str) -> bool:
    """In a process of its own, since one peer's idle threads would slow the next."""
    caches = {  # the peers compile for minutes the first time
        "TORCHINDUCTOR_CACHE_DIR": str(ROOT / "build" / "torch-cache"),
        "JAX_COMPILATION_CACHE_DIR": str(ROOT / "build" / "jax-cache"),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX would leave the others no GPU memory
    }
    result_file(name).unlink(missing_ok=True)
    return not subprocess.run(
        [sys.executable, __file__, "--here", name], env=caches | os.environ
    ).returncode


def main() -> int:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="parts of names, such as speed or advisor.fitness")
    parser.add_argument("--resume", action="store_true", help="skip those that have a result")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    if options.here:
        measure(options.here)
        return 0

    wanted = pages.benchmarks_by_page()
    known = [name for names in wanted.values() for name in names]
    known += SURVEY if options.names else []
    for part in options.names:
        if not any(part in name for name in known):
            parser.error(f"no benchmark has {part!r} in its name; see --list")
    chosen = [name for name in known if any(part in name for part in options.names or [""])]
    if options.resume:
        chosen = [name for name in chosen if not result_file(name).exists()]
    if options.list:
        print("\n".join(chosen))
        return 0

    failed = []
    for number, name in enumerate(chosen, 1):
        print(f"{time.strftime('%X')} [{number}/{len(chosen)}] {name}", flush=True)
        if not measure_apart(name):
            failed.append(name)
    for page, names in wanted.items():
        if set(names) & set(chosen) and all(result_file(name).exists() for name in names):
            pages.write(page, {n: json.loads(result_file(n).read_text("utf-8")) for n in names})
            print(f"Wrote {page.relative_to(ROOT)}")
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("Stopped. --resume goes on from the last finished table.")
