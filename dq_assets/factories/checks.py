"""The checks: one step with one load, and a badge for each."""

from collections.abc import Iterator
from typing import Any, Unpack

import dagster as dg

from dq_assets import internals
from dq_assets.monitor import Asset, Monitor
from dq_assets.options import Keywords
from dq_core.errors import ConfigError
from dq_core.monitor.checks import DriftBadge, MetricBadge, RowBadge


def build_checks(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.AssetChecksDefinition:
    """Every check, as one step. Each can be selected singly.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> {"schema", "metrics", "row_anomalies"} <= {key.name for key in build_checks(orders).check_keys}
    True
    """
    return _build(Monitor.of(asset, options), "checks", object)


def build_row_check(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.AssetChecksDefinition:
    """The check that scores each batch's rows with the champion, or with a pinned version.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> [key.name for key in build_row_check(orders, threshold=99.9).check_keys]
    ['row_anomalies']
    """
    return _build(Monitor.of(asset, options), "row_check", RowBadge | DriftBadge)


def build_metric_checks(asset: Asset | Monitor, **options: Unpack[Keywords]) -> dg.AssetChecksDefinition:
    """A check for each entry of ``metrics``, which judges the batch against earlier ones.

    >>> orders = dg.AssetSpec("orders").with_io_manager_key("io_manager")
    >>> [key.name for key in build_metric_checks(orders).check_keys]
    ['metrics']
    """
    return _build(Monitor.of(asset, options), "metric_checks", MetricBadge)


def _build(monitor: Monitor, step: str, kinds: Any) -> dg.AssetChecksDefinition:
    specs = [monitor.check_spec(name) for name, badge in monitor.badges.items() if isinstance(badge, kinds)]
    if not specs:
        raise ConfigError(f"The options of {monitor.name} leave no {step.replace('_', ' ')} to build.")

    @dg.multi_asset_check(name=monitor.named(step), specs=specs, can_subset=True, **monitor.step_arguments())
    def checks(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        selected = [spec for spec in specs if spec.key in context.selected_asset_check_keys]
        yield from _evaluate(monitor, context, selected)
        yield from internals.check_outputs(context)

    return checks


def _evaluate(
    monitor: Monitor, context: dg.AssetCheckExecutionContext, specs: list[dg.AssetCheckSpec]
) -> Iterator[Any]:
    """A result for each check and partition. An error fails the step too, unless its check only warns."""
    from dq_assets.monitoring import results
    from dq_assets.monitoring.badges import require_past
    from dq_assets.monitoring.connection import connect
    from dq_assets.monitoring.source import AssetSource
    from dq_core.monitor.run import could_not_run

    source = AssetSource(monitor, context)
    batches = [source.batch(partition) for partition in source.of_run()]
    # A check of the whole table has one result, the last batch's.
    pending = {
        (batch.partition, spec.name): spec
        for batch in batches
        for spec in specs
        if spec.partitions_def or batch is batches[-1]
    }
    errors: list[Exception] = []

    def evaluation(partition: str, outcome: Any, report: Any = None) -> Any:
        if outcome.error and outcome.level == "error":
            errors.append(outcome.error)
        spec, result = pending[partition, outcome.name], results.result(monitor, outcome, report)
        del pending[partition, outcome.name]
        shown = partition if spec.partitions_def else None
        return internals.evaluation(spec, result, shown, source.materialization(partition))

    try:
        table = connect(monitor, context, source)
        require_past(monitor, table, context.instance, specs[0].name)
        if monitor.presumed and (reason := source.why_no_table(batches[0], table)):
            context.log.info(f"{monitor.key.to_user_string()} is not checked. {reason}")
            return
        for report in table.check_batches(batches, only=[spec.name for spec in specs]):
            for outcome in report.checks:
                if (report.batch.partition, outcome.name) in pending:
                    yield evaluation(report.batch.partition, outcome, report)
    except Exception as error:
        for partition, name in list(pending):
            yield evaluation(partition, could_not_run(monitor.badges[name], error))
    if errors:
        raise errors[0]
