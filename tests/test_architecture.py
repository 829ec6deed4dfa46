"""Imports point one way, and each outside system is reached through one adapter.

Imports inside functions count, and so do those made only for type checkers.
"""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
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
    ["dq_assets.internals", "dq_assets.resource"],
    ["dq_assets.dbt", "dq_assets.options", "dq_assets.partitions"],
    ["dq_assets.location", "dq_assets.personal"],
    ["dq_assets.monitor"],
    ["dq_assets.selection"],
    ["dq_assets.monitoring"],
    ["dq_assets.alerts"],
    ["dq_assets.factories"],
    ["dq_assets.component", "dq_assets.demo"],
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
}
PUBLIC = ("dq_core", "dq_assets")  # these only list names, which load on first use
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PUBLIC
    for path in ROOT.glob(f"{package}/**/*.py")
}


def imported_by(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)


def module_of(name):
    return name if name in PATHS else name.rpartition(".")[0]


def package_of(module):
    return ".".join(module.split(".")[:2])


IMPORTS = {module: set(imported_by(path)) for module, path in PATHS.items()}
OWN = {
    module: {used for used in map(module_of, names) if used in PATHS and used != module}
    for module, names in IMPORTS.items()
}
HEIGHT = {package: level for level, layer in enumerate(LAYERS) for package in layer}


def test_every_module_is_in_a_layer():
    assert set(map(package_of, PATHS)) == {*HEIGHT, *PUBLIC}


def test_imports_point_down_the_layers():
    # The public names of dq_core lie above all of it, and below dq_assets.
    height = HEIGHT | {"dq_core": HEIGHT["dq_core.reports"] + 0.5, "dq_assets": HEIGHT["dq_assets.cli"] - 0.5}
    height["dq_assets.demo"] = height["dq_assets"] + 0.25
    assert [
        (user, used)
        for user, modules in OWN.items()
        for used in modules
        if package_of(user) != package_of(used) and height[package_of(user)] <= height[package_of(used)]
    ] == []


def test_there_is_no_import_cycle():
    assert set(TopologicalSorter(OWN).static_order()) == set(PATHS)


@pytest.mark.parametrize("library", ONLY_IN)
def test_a_library_is_imported_only_by_its_adapter(library):
    users = {module for module, names in IMPORTS.items() if any(name.startswith(library) for name in names)}
    assert users
    assert {module for module in users if not module.startswith(ONLY_IN[library])} == set()
