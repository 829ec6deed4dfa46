"""The dbt project of ``examples/dbt_shop``, in a folder of its own."""

import runpy
import shutil
from pathlib import Path

import dagster as dg

from dq_core.errors import import_extra

_IN_WHEEL = Path(__file__).with_name("dbt_shop")
_IN_CHECKOUT = Path(__file__).parents[2] / "examples" / "dbt_shop"
_WRITTEN = shutil.ignore_patterns("target", "logs", "home", "shop.duckdb*", ".*", "__pycache__")


def install(folder: Path) -> dg.Definitions:
    """Copy the project, have dbt parse it, and load its definitions. ``dbt`` must be on the PATH."""
    shutil.copytree(_IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT, folder, ignore=_WRITTEN)
    project = import_extra("dagster_dbt", "demo").DbtProject(folder)
    project.preparer.prepare(project)
    return runpy.run_path(str(folder / "definitions.py"))["defs"]
