"""The checks: one step with one load, and a badge for each."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import DRIFT_CHECK
from dq_core.errors import ConfigError
from dq_core.storage.batches import ROW_CHECK

_DESCRIPTIONS = {
    ROW_CHECK: "Are this batch's rows like the good rows seen before?",
    DRIFT_CHECK: "Are this batch's columns distributed as they were in training?",
}


def build_checks(asset: Asset | Monitor, **options: Any) -> dg.AssetChecksDefinition:
    """The row check and the metric checks, as one step. Each can be selected singly."""
    monitor = Monitor.of(asset, **options)
    return _build(monitor, "checks", monitor.check_names)


def build_row_check(asset: Asset | Monitor, **options: Any) -> dg.AssetChecksDefinition:
    """The check that scores each batch's rows with the champion, or with a pinned version."""
    monitor = Monitor.of(asset, **options)
    return _build(monitor, "row_check", monitor.row_checks)


def build_metric_checks(asset: Asset | Monitor, **options: Any) -> dg.AssetChecksDefinition:
    """A check for each entry of ``metrics``, which judges the batch against earlier ones."""
    monitor = Monitor.of(asset, **options)
    return _build(monitor, "metric_checks", list(monitor.metric_checks))


def check_spec(monitor: Monitor, name: str) -> dg.AssetCheckSpec:
    # No check depends on the model asset: were it blocking, the definitions would hold a cycle.
    return internals.check_spec(
        name,
        asset=monitor.key,
        description=_DESCRIPTIONS.get(name, "Are this batch's metrics in line with their history?"),
        blocking=monitor.options.blocking and name != DRIFT_CHECK,
        partitions_def=monitor.partitioning.definition,
    )


def _build(monitor: Monitor, step: str, names: list[str]) -> dg.AssetChecksDefinition:
    if not names:
        raise ConfigError(f"The options of {monitor.name} leave no {step.replace('_', ' ')} to build.")
    specs = [check_spec(monitor, name) for name in names]

    @dg.multi_asset_check(name=monitor.named(step), specs=specs, can_subset=True, **monitor.step_resources())
    def checks(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        selected = [spec for spec in specs if spec.key in context.selected_asset_check_keys]
        yield from _evaluate(monitor, context, selected)
        yield from internals.check_outputs(context)

    return checks


def _evaluate(
    monitor: Monitor, context: dg.AssetCheckExecutionContext, specs: list[dg.AssetCheckSpec]
) -> Iterator[Any]:
    """A result for each check and partition. What could not run fails, and then fails the step."""
    from dq_assets.monitoring import results
    from dq_assets.monitoring.inspection import Inspector
    from dq_assets.monitoring.source import Source

    source = Source(monitor, context)
    batches = [source.batch(partition) for partition in source.of_run()]
    pending = {(batch.partition, spec.name): spec for batch in batches for spec in specs}
    errors: list[Exception] = []

    def evaluation(partition: str, spec: dg.AssetCheckSpec, result: dg.AssetCheckResult) -> Any:
        del pending[partition, spec.name]
        return internals.evaluation(spec, result, partition or None, source.materialization(partition))

    try:
        inspector = Inspector(monitor, source, monitor.stores(context), [spec.name for spec in specs])
        for inspection in inspector.inspect(batches):
            errors += inspection.errors.values()
            for spec in specs:
                result = results.result(monitor, spec.name, inspection, inspector.ledger)
                yield evaluation(inspection.batch.partition, spec, result)
    except Exception as error:
        for (partition, _), spec in list(pending.items()):
            yield evaluation(partition, spec, results.could_not_run(monitor, error))
        raise
    if errors:
        raise errors[0]
