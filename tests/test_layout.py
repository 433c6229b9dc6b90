"""A folder uses only the folders before it, no two files each other, no two classes one name."""

import ast
import importlib.util
import inspect
import posixpath
import re
import runpy
from collections import defaultdict
from pathlib import Path

import pytest

import neurotrade as nt

ROOT = Path(__file__).parents[1]
CPP = ["runtime", "features", "broker", "optimize", "mlp", "effects", "ops", "rollout", "bindings"]
# nt is the package itself, whose names reach every folder.
PYTHON = ["_core", "runtime", "market", "features", "trading", "optimize", "nn", "offline"]
PYTHON += ["live", "export", "strategies", "evaluate", "nt", "cli"]
PRICES = {"market", "trading"}  # which the general learners know nothing of
TREES = {"cpp": (".cpp", ".hpp"), "python/neurotrade": (".py",)}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def imported_names(node, file):
    if isinstance(node, ast.ImportFrom):
        package = ".".join(("neurotrade", *Path(file).parent.parts))
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        return [f"{module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def python_uses(source, file):
    """The folders that it imports anywhere, or names in a string for a later import."""
    names = []
    for node in ast.walk(ast.parse(source)):
        names += imported_names(node, file)
        if isinstance(node, ast.Constant):
            for name in re.findall(r"^neurotrade\.(\w+)[\w.:]*$", str(node.value)):
                names.append(
                    f"neurotrade.{name}" if name in PYTHON else getattr(nt, name).__module__
                )
    ours = (f"{name}.nt".split(".") for name in names if name.split(".")[0] == "neurotrade")
    return {parts[1] if parts[1] in PYTHON else "nt" for parts in ours}


def cpp_uses(source, file):
    used = set()
    for path in INCLUDE.findall(source):
        if path.startswith("."):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), path))
        used.add("bindings" if path.startswith(("pybind11/", "Python.h")) else path.split("/")[0])
    return used & set(CPP)


def forbidden(file, source):
    order, uses = (PYTHON, python_uses) if file.endswith((".py", ".pyi")) else (CPP, cpp_uses)
    folder = file.split("/")[0]
    assert folder in order, f"Give {folder} its place here and in docs/internals/contributing.md."
    later = set(order[order.index(folder) + 1 :])
    return uses(source, file) & (
        later | PRICES if folder in ("optimize", "nn", "offline") else later
    )


@pytest.mark.parametrize(
    ("tree", "endings"), [("cpp", (".cpp", ".hpp")), ("python/neurotrade", (".py", ".pyi"))]
)
def test_imports_run_one_way(tree, endings):
    files = [file for file in (ROOT / tree).glob("*/**/*") if file.suffix in endings]
    assert len(files) > 50
    found = {
        name: forbidden(name, file.read_text("utf-8"))
        for file in files
        if (name := file.relative_to(ROOT / tree).as_posix())
    }
    assert {name: used for name, used in found.items() if used} == {}


@pytest.mark.parametrize(
    ("file", "source", "used"),
    [
        ("market/a.py", "def f():\n    from neurotrade.trading.broker import Broker", "trading"),
        ("market/a.py", "import os, neurotrade.nn.layers", "nn"),
        ("market/a.py", "from neurotrade import runtime, evaluate", "evaluate"),
        ("market/reading/a.py", "from ...cli import app", "cli"),
        ("market/a.py", "importlib.import_module('neurotrade.strategies.model')", "strategies"),
        ("strategies/a.py", "KINDS = {'sweep': 'neurotrade.SweepResult'}", "evaluate"),
        ("evaluate/a.py", "import neurotrade as nt", "nt"),
        ("trading/a.py", "from neurotrade import MLPAdvisor", "nt"),
        ("offline/a.py", "from neurotrade.market.bars import Bars", "market"),
        ("broker/a.cpp", '#include "mlp/network.hpp"', "mlp"),
        ("broker/a.hpp", "#  include <ops/program.hpp>", "ops"),
        ("runtime/a.cpp", '#include "../broker/quotes.hpp"', "broker"),
        ("rollout/a.cpp", "#include <pybind11/numpy.h>", "bindings"),
    ],
)
def test_a_backward_import_is_found(file, source, used):
    assert forbidden(file, source) == {used}


def sources(tree, *endings):
    """The text of each file, by its path in the tree."""
    files = [file for file in (ROOT / tree).rglob("*") if file.suffix in endings]
    assert len(files) > 50
    return {file.relative_to(ROOT / tree).as_posix(): file.read_text("utf-8") for file in files}


def module_of(file):
    return f"neurotrade/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def imported_files(file, files):
    """Wherever the import stands: also in a function, or only for the type checker."""
    if not file.endswith(".py"):
        paths = INCLUDE.findall(files[file])
        beside = (posixpath.join(posixpath.dirname(file), path) for path in paths)
        return {*paths, *map(posixpath.normpath, beside)} & files.keys()
    by_module, found = {module_of(name): name for name in files}, set()
    for node in ast.walk(ast.parse(files[file])):
        for name in imported_names(node, file):
            found.add(by_module.get(name) or by_module.get(name.rpartition(".")[0]))
    return found - {None}


def mutual_imports(files):
    uses = {file: imported_files(file, files) for file in files}
    return sorted((a, b) for a in uses for b in uses[a] if a < b and a in uses[b])


@pytest.mark.parametrize("tree", TREES)
def test_no_two_files_import_each_other(tree):
    assert mutual_imports(sources(tree, *TREES[tree])) == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import neurotrade.nn.a", True),
        ("from neurotrade.nn import a", True),
        ("from .a import A", True),
        ("def f():\n    from neurotrade.nn.a import A", True),
        ("if TYPE_CHECKING:\n    from neurotrade.nn.a import A", True),
        ("from neurotrade.nn import c", False),
    ],
)
def test_modules_that_import_each_other_are_found(source, found):
    files = {"nn/a.py": "from neurotrade.nn.b import B", "nn/b.py": source, "nn/c.py": ""}
    assert mutual_imports(files) == [("nn/a.py", "nn/b.py")] * found


@pytest.mark.parametrize(
    ("path", "found"), [('"ops/a.hpp"', True), ('"a.hpp"', True), ("<mlp/a.hpp>", False)]
)
def test_headers_that_include_each_other_are_found(path, found):
    files = {"ops/a.hpp": '#include "ops/b.hpp"', "ops/b.hpp": f"#include {path}", "mlp/a.hpp": ""}
    assert mutual_imports(files) == [("ops/a.hpp", "ops/b.hpp")] * found


def python_classes(source):
    return {node.name for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)}


CPP_TOKEN = re.compile(
    r"""//.* | /\*[\s\S]*?\*/ | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'  # their braces do not count
    | \bnamespace\b \s* (?P<namespace>[\w:]*) \s* \{
    | \b(?:class|struct|union|enum) \s+ (?:alignas\(.*?\) \s*)? (?P<name>\w+) \s* (?:final \s*)?
      (?::[^:;{][^;{]*)? \{
    | [{}]""",
    re.VERBOSE,
)


def cpp_classes(source):
    """Those in nt and its inner namespaces, but not those in a class or a function."""
    names, scopes = set(), []  # a namespace's name for each open brace, or None
    for token in CPP_TOKEN.finditer(source):
        if token["name"] and scopes and None not in scopes and scopes[0].split("::")[0] == "nt":
            names.add(token["name"])
        if token[0] == "}":
            scopes.pop()
        elif token[0] == "{" or token.lastgroup:
            scopes.append(token["namespace"])
    assert not scopes
    return names


def public_classes():
    """Each as "module:name": those of the reference, and the base of the built-in models."""
    values = [getattr(nt, name) for name in nt.__all__]
    for module in [value for value in values if inspect.ismodule(value)]:
        values += [getattr(module, name) for name in module.__all__]
    named = {f"{cls.__module__}:{cls.__name__}" for cls in values if inspect.isclass(cls)}
    unnamed = runpy.run_path(ROOT / "docs/generate.py")["UNNAMED"]
    return named | {f"neurotrade.{path}" for path in (*unnamed, "strategies.model:Model")}


def shared_names(files, public=()):
    homes = defaultdict(list)
    for file, source in sorted(files.items()):
        for name in (python_classes if file.endswith(".py") else cpp_classes)(source):
            homes[name].append(file)
    return {
        name: found
        for name, found in homes.items()
        if len(found) > 1 and not all(f"{module_of(file)}:{name}" in public for file in found)
    }


@pytest.mark.parametrize("tree", TREES)
def test_no_two_classes_share_a_name_unless_both_are_public(tree):
    assert shared_names(sources(tree, *TREES[tree]), public_classes()) == {}


def test_python_classes_of_one_name_are_found():
    files = {"nn/a.py": "class Plan: ...", "nn/b.py": "def f():\n    class Plan: ..."}
    public = ["neurotrade.nn.a:Plan", "neurotrade.nn.b:Plan"]
    assert shared_names(files) == shared_names(files, public[:1]) == {"Plan": [*files]}
    assert shared_names(files, public) == {}


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("namespace nt { struct Job {}; }", True),
        ("namespace nt::mlp { namespace { class Job final : public ops::Base<2> {}; } }", True),
        ("namespace nt { template <class T> struct alignas(64) Job {}; }", True),
        ("namespace nt { char c = '{'; auto s = \"{\"; // {\n enum class Job : int {}; }", True),
        ("namespace nt { class Pool { struct Job {}; }; void f() { struct Job {}; } }", False),
        ("namespace nt { class Job; struct Job::Part {}; template <> struct Job<1> {}; }", False),
        ("namespace nt { template <class Job> void f() {} }", False),
        ("namespace other { struct Job {}; }", False),
    ],
)
def test_cpp_classes_of_one_name_are_found(source, found):
    files = {"ops/a.hpp": "namespace nt::ops { struct Job {}; }", "ops/b.cpp": source}
    assert shared_names(files) == ({"Job": [*files]} if found else {})
