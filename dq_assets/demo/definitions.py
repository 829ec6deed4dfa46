"""What the demo's Dagster loads: one asset, and the one line that watches it."""

import dagster as dg

import dq_assets
from dq_assets.demo.flights import day

days = dg.DailyPartitionsDefinition(start_date="2013-09-16", end_date="2013-11-15")


@dg.asset(partitions_def=days, description="Every departure from New York's three airports.")
def flights(context: dg.AssetExecutionContext) -> dg.Output:
    return dg.Output(day(context.partition_key))


defs = dg.Definitions.merge(
    dg.Definitions(assets=[flights]), dq_assets.build_monitor(flights, key_columns=["carrier", "flight"])
)
