"""Imports flow one way: each part of the package uses only those below it."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

import toolkit

PACKAGE = Path(__file__).parent.parent / "toolkit"
LAYERS = [
    {"tracebacks"},
    {"inputs", "kernels"},
    {"saving", "progress", "threads", "datasets"},
    {"matrices", "components"},
    {"subsets"},
    {"blending", "scales", "averaging"},
    {"experiments", "estimators", "loading"},
    {"plots", "compiling", "__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
OWNERS = {"numba": "kernels", "llvmlite": "kernels", "sklearn": "estimators", "tqdm": "progress"}
OWNERS |= {"matplotlib": "plots", "ipywidgets": "plots"}


def imports(node, deferred=False):
    """Each imported name, split at its dots, and whether it waits inside a function."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        assert not getattr(node, "level", 0), "write imports in full"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from (((prefix + alias.name).split("."), deferred) for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imports(child, deferred or isinstance(node, ast.FunctionDef))


def allowed(part, name, deferred):
    if name[0] != "toolkit":
        return OWNERS.get(name[0], part) == part
    if len(name) == 1:  # the whole package
        return LEVEL[part] == len(LAYERS) - 1
    if name[1] == "plots" and deferred:  # a result's plot method
        return LEVEL[part] > LEVEL["inputs"]
    return name[1] in (part, "__version__") or LEVEL[name[1]] < LEVEL[part]


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_a_part_imports_only_what_lies_below_it(part):
    wrong = [
        f"{file.name} imports {'.'.join(name)}"
        for file in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
        for name, deferred in imports(ast.parse(file.read_text("utf-8")))
        if not allowed(part, name, deferred)
    ]
    assert wrong == []


SUBSETS = ["tuning", "losses", "problem", "heuristics", "exact", "results", "running", "shrinkage"]
SUBSETS += ["search", "model_search", "scoring", "tree", "validation", "__init__"]


def test_the_parts_of_subsets_import_only_those_before_them():
    folder, wrong = PACKAGE / "subsets", []
    for file in folder.rglob("*.py"):
        level = SUBSETS.index(file.relative_to(folder).parts[0].removesuffix(".py"))
        for name, _ in imports(ast.parse(file.read_text("utf-8"))):
            if name[:2] == ["toolkit", "subsets"] and name[2] not in SUBSETS[: level + 1]:
                wrong.append(f"{file.name} imports {'.'.join(name)}")
    assert wrong == []


def test_every_part_has_its_layer():
    parts = {
        file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")
    }
    assert parts - {"__init__"} <= set(LEVEL)


def test_type_checkers_see_every_lazy_name():
    tree = ast.parse((PACKAGE / "__init__.py").read_text("utf-8"))
    block = next(node for node in tree.body if isinstance(node, ast.If))
    declared = {alias.asname: line.module for line in block.body for alias in line.names}
    assert sorted(declared) == dir(toolkit)
    for name, module in declared.items():
        assert getattr(toolkit, name) is getattr(import_module(module), name)
