"""Imports point up the list of layers, and no module reaches into another's private parts."""

import ast
import graphlib

import pytest
from folders import ROOT

LAYERS = [
    ["_checks", "_support"],
    ["diagnosis"],
    ["model"],
    ["inference", "plots"],
    ["estimation"],
    ["fitting"],
    ["design", "theory", "planning"],
    ["running"],
    ["policies"],
    ["simulation"],
    ["experiments"],
    ["logs"],
    ["movielens"],
    ["course", "widgets"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in sorted(ROOT.glob("slb/**/*.py"))
}
INNER = sorted(TREES.keys() - {"slb", "slb.__main__", "slb.experiments.marking"})
FOREIGN = {"_replace", "_asdict", "_cache", "_cache_file"}  # of named tuples and Numba


def imports(module):
    """Yield each module of slb that is imported, anywhere in the file, and the name taken."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom) and (node.level or node.module in TREES):
            assert node.level == 0, "imports are absolute"
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield (whole, "") if whole in TREES else (node.module, alias.name)


def private(name):
    return name.startswith("_") and not name.endswith("__")


def test_there_is_no_circle_of_imports():
    graph = {module: {other for other, _ in imports(module)} for module in TREES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == TREES.keys()


@pytest.mark.parametrize("module", INNER)
def test_a_module_imports_nothing_from_a_later_layer_and_nothing_private(module):
    layer = module.split(".")[1]
    for other, name in imports(module):
        _, other_layer, *inside = other.split(".")
        assert DEPTH[other_layer] <= DEPTH[layer], other
        assert not private(name), name
        assert other_layer == layer or not any(map(private, inside)), other


@pytest.mark.parametrize("module", INNER)
def test_a_private_attribute_is_used_only_where_it_is_defined(module):
    nodes = list(ast.walk(TREES[module]))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and private(node.attr)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.attr for node in attributes if ast.unparse(node.value) == "self"}
    assert {node.attr for node in attributes} - defined - FOREIGN == set()
