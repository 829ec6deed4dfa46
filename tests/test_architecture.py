"""Imports point one way, and each outside system is reached through one adapter."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    ["dq_core.errors"],
    ["dq_core.trees", "dq_core.engines"],
    ["dq_core.columns"],
    ["dq_core.rows", "dq_core.metrics"],
    ["dq_core.storage"],
    ["dq_core.rules", "dq_core.streaming", "dq_core.files"],
    ["dq_core.monitor"],
    ["dq_core.reports"],
    ["dq_assets.monitoring"],
    ["dq_assets.factories"],
    ["dq_assets.demo"],
    ["dq_assets.cli"],
]
ONLY_IN = {
    "dq_assets": ("dq_assets",),
    "dagster": ("dq_assets",),
    "dagster._": ("dq_assets.internals",),
    "mlflow": ("dq_core.storage.registry.tracking",),
    "deltalake": ("dq_core.storage.delta",),
    "pyspark": ("dq_core.engines", "dq_core.streaming"),
    "polars": ("dq_core.engines",),
    "sklearn": ("dq_core.rows",),
    "leather": ("dq_core.reports.charts",),
}


def imports():
    for path in [*ROOT.glob("dq_core/**/*.py"), *ROOT.glob("dq_assets/**/*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


IMPORTS = list(imports())


def test_imports_point_down_the_layers():
    height = {package: level for level, layer in enumerate(LAYERS) for package in layer}
    packages = {tuple(".".join(name.split(".")[:2]) for name in pair) for pair in IMPORTS}
    layered = [(user, used) for user, used in packages if user != used and user in height and used in height]
    assert layered
    assert [(user, used) for user, used in layered if height[user] <= height[used]] == []


@pytest.mark.parametrize("library", ONLY_IN)
def test_a_library_is_imported_only_by_its_adapter(library):
    users = {module for module, name in IMPORTS if name.startswith(library)}
    assert users
    assert {module for module in users if not module.startswith(ONLY_IN[library])} == set()
