"""Imports point one way, as docs/architecture.md says."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import crowdsift

ROOT = Path(crowdsift.__file__).parent
# A folder or module may import only from those before it.
LAYERS = [
    "errors",
    "_core",
    "_pickling",
    "_data",
    "_engine",
    "tables",
    "_report",
    "_stored",
    "aggregation.core",
    "aggregation.copying",
    "aggregation.text",
    "aggregation.embedding",
    "aggregation.labels",
    "aggregation.ratings",
    "aggregation.spans",
    "aggregation.rankings",
    "aggregation.comparisons",
    "aggregation.spill",
    "aggregation.pipeline",
    "_judgments",
    "artifacts.tokenizers",
    "artifacts.counting",
    "artifacts.shortcuts",
    "artifacts.outputs",
    "artifacts",
    "lexical_artifacts",
    "compat",
    "cli",
    "__main__",
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "crowdsift":
            package = node.module.removeprefix("crowdsift").lstrip(".")
            for name in (f"{package}.{it.name}".lstrip(".") for it in node.names):
                yield name if name in MODULES or not package else package


IMPORTS = {name: set(imports_of(path)) for name, path in MODULES.items()}
PAIRS = [(name, it) for name, imported in IMPORTS.items() for it in imported]


def layer_of(module):
    return next(n for n, it in enumerate(LAYERS) if f"{module}.".startswith(f"{it}."))


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) >= len(MODULES) > 200


def test_imports_point_down_the_layers():
    upward = [(a, b) for a, b in PAIRS if layer_of(a) < layer_of(b)]
    assert upward == [("_stored.models", "aggregation.text._gold_lessons")]


def test_the_audit_does_not_import_the_aggregation():
    assert not [it for it in PAIRS if it[0].startswith("artifacts") and "aggregation" in it[1]]


def test_the_pipeline_knows_the_kinds_only_through_the_registry():
    kinds = tuple(f"aggregation.{it}" for it in ("text", "labels", "ratings", "spans", "rankings"))
    own = ("aggregation.pipeline", "aggregation.spill")
    knowing = {a for a, b in PAIRS if a.startswith(own) and b.startswith(kinds)}
    assert knowing == {"aggregation.pipeline._registry"}
