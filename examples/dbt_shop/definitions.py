"""A shop's dbt project on DuckDB, with every model under watch. ``docs/dbt.md`` says how to run it."""

from pathlib import Path

import dagster as dg
from dagster_dbt import DbtCliResource, DbtProject, dbt_assets

import dq_assets
from dq_assets.demo import shop

project = DbtProject(Path(__file__).parent)
project.prepare_if_dev()


class Load(dg.Config):
    faults: list[str] = []  # noqa: RUF012


@dg.multi_asset(specs=[dg.AssetSpec(["raw", name]) for name in shop.TABLES])
def raw(context: dg.AssetExecutionContext, config: Load):
    """Stands in for an ingestion tool. Each run adds a day, with the given faults."""
    day = shop.load_next_day(project.project_dir / "shop.duckdb", config.faults)
    for key in context.selected_asset_keys:
        yield dg.MaterializeResult(asset_key=key, metadata={"through": str(day)})


@dbt_assets(manifest=project.manifest_path)
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
    yield from dbt.cli(["build"], context=context).stream()


def tell(alert: dq_assets.Alert) -> None:
    dg.get_dagster_logger().warning(alert.text)


defs = dg.Definitions(
    assets=[raw, models, dq_assets.build_status_asset()],
    jobs=[dg.define_asset_job("load", [raw, models])],
    sensors=[dq_assets.build_alert_sensor(tell, on_resolved=tell)],
    resources={"dbt": DbtCliResource(project)},
)

defs = dg.Definitions.merge(defs, dq_assets.build_monitors(defs, selection=models))
