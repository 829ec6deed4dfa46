"""Every use of Dagster that its public API does not cover. An upgrade can break this file only."""

import re
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluation,
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.assets.definition.asset_spec import SYSTEM_METADATA_KEY_AUTO_CREATED_STUB_ASSET
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.external_asset import create_external_asset_from_source_asset
from dagster._core.definitions.partitions.context import partition_loading_context
from dagster._core.execution.plan.utils import build_resources_for_manager
from dagster._core.storage.asset_check_execution_record import AssetCheckExecutionRecordStatus
from dagster._core.storage.db_io_manager import DbIOManager
from dagster._core.types.dagster_type import resolve_dagster_type

StepContext = dg.AssetCheckExecutionContext | dg.AssetExecutionContext

_PARTITION = "dagster/partition"
_RANGE = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
BACKFILL_TAG = "dagster/backfill"


def partition_tags(first: str, last: str) -> dict[str, str]:
    """Run tags that select these partitions and those between."""
    return {_PARTITION: first} if first == last else dict(zip(_RANGE, (first, last), strict=True))


def is_backfill(run: dg.DagsterRun) -> bool:
    return BACKFILL_TAG in run.tags or run.tags.get(_RANGE[0]) != run.tags.get(_RANGE[1])


def run_partitions(context: StepContext, definition: dg.PartitionsDefinition) -> list[str]:
    """The run's partitions. The context knows none when the run holds only checks."""
    tags = context.run.tags
    if _PARTITION in tags:
        return [tags[_PARTITION]]
    if _RANGE[0] not in tags:
        return []
    with partition_loading_context(dynamic_partitions_store=context.instance):
        span = dg.PartitionKeyRange(tags[_RANGE[0]], tags[_RANGE[1]])
        return [str(key) for key in definition.get_partition_keys_in_range(span)]


def dimensions(definition: dg.PartitionsDefinition) -> dict[str, dg.PartitionsDefinition]:
    if isinstance(definition, dg.MultiPartitionsDefinition):
        return {dimension.name: dimension.partitions_def for dimension in definition.partitions_defs}
    return {"partition": definition}


def typed_key(definition: dg.PartitionsDefinition | None, partition: str) -> str | None:
    """The key as Dagster gives it to an asset."""
    if isinstance(definition, dg.MultiPartitionsDefinition):
        return definition.get_partition_key_from_str(partition)
    return partition or None


def time_window(definition: dg.TimeWindowPartitionsDefinition, key: str) -> dg.TimeWindow:
    return definition.time_window_for_partition_key(key)


def has_partition(definition: dg.PartitionsDefinition, key: str, instance: dg.DagsterInstance) -> bool:
    with partition_loading_context(dynamic_partitions_store=instance):
        return definition.has_partition_key(key)


def materialized_partitions(instance: dg.DagsterInstance, asset: dg.AssetKey) -> set[str]:
    return instance.get_materialized_partitions(asset)


def as_assets_definition(asset: dg.AssetsDefinition | dg.AssetSpec | dg.SourceAsset) -> dg.AssetsDefinition:
    if isinstance(asset, dg.SourceAsset):
        return create_external_asset_from_source_asset(asset)
    return dg.AssetsDefinition(specs=[asset]) if isinstance(asset, dg.AssetSpec) else asset


def is_external(asset: dg.AssetsDefinition) -> bool:
    return not asset.is_materializable


def output_type(asset: dg.AssetsDefinition, key: dg.AssetKey) -> dg.DagsterType:
    if is_external(asset):
        return resolve_dagster_type(None)
    return asset.node_def.output_def_named(asset.get_output_name_for_asset_key(key)).dagster_type


def frame_type(asset: dg.AssetsDefinition, key: dg.AssetKey) -> Any:
    """The Python type that the asset is annotated with, without any checks of its own."""
    declared = output_type(asset, key)
    return Any if declared.is_nothing else declared.typing_type


def io_manager_key(asset: dg.AssetsDefinition, key: dg.AssetKey) -> str | None:
    """None if the asset is known to store nothing."""
    if is_external(asset):
        return asset.get_asset_spec(key).metadata.get("dagster/io_manager_key")
    declared = output_type(asset, key)
    reports = declared.is_any and re.search(r"MaterializeResult(?!\[)", str(annotations(asset).get("return")))
    return None if declared.is_nothing or reports else asset.get_io_manager_key_for_asset_key(key)


def annotations(asset: dg.AssetsDefinition) -> Mapping[str, Any]:
    """Those of the function that computes it."""
    compute = getattr(asset.node_def, "compute_fn", None) if asset.is_executable else None
    return getattr(getattr(compute, "decorated_fn", None), "__annotations__", {})


def op_tags(asset: dg.AssetsDefinition) -> Mapping[str, str]:
    return asset.node_def.tags if asset.is_executable else {}


def is_stub(spec: dg.AssetSpec) -> bool:
    """Whether it is known only as another's dependency."""
    return bool(spec.metadata.get(SYSTEM_METADATA_KEY_AUTO_CREATED_STUB_ASSET))


def asset_graph(definitions: dg.Definitions) -> Any:
    """Without building the jobs, which takes longer and needs every resource."""
    assets = [*(definitions.assets or ()), *(definitions.asset_checks or ())]
    plain = [each for each in assets if isinstance(each, dg.AssetsDefinition | dg.AssetSpec | dg.SourceAsset)]
    if len(plain) < len(assets):  # cacheable assets
        return definitions.resolve_asset_graph()
    return AssetGraph.from_assets(map(as_assets_definition, plain))


def table_of_io_manager(context: StepContext, asset: dg.AssetsDefinition, key: dg.AssetKey) -> str | None:
    """Where a database's IO manager keeps the asset."""
    manager = getattr(context.resources, str(io_manager_key(asset, key)))
    if not isinstance(manager, DbIOManager):
        return None
    output = dg.build_output_context(asset_key=key, definition_metadata=asset.get_asset_spec(key).metadata)
    placed = manager._get_table_slice(output, output)
    # DuckDB's manager has a file's path for the database.
    database = [placed.database] if placed.database and re.fullmatch(r"[\w-]+", placed.database) else []
    return ".".join([*database, placed.schema, placed.table])


def was_stored(instance: dg.DagsterInstance, materialization: dg.EventLogRecord) -> bool:
    """Whether its step gave an IO manager anything."""
    handled = instance.all_logs(materialization.run_id, of_type=dg.DagsterEventType.HANDLED_OUTPUT)
    return any(entry.step_key == materialization.event_log_entry.step_key for entry in handled)


def step_processes(context: StepContext, without_tag: str) -> dict[str, float | None]:
    """When each of the run's steps ended that got a process and lacks a tag. None if it is running."""
    kinds = dg.DagsterEventType
    endings = {kinds.STEP_SUCCESS, kinds.STEP_FAILURE, kinds.STEP_UP_FOR_RETRY}
    ignored = {node.name for node in context.job_def.nodes if without_tag in node.tags}
    steps: dict[str, float | None] = {}
    for entry in context.instance.all_logs(
        context.run.run_id, of_type={kinds.STEP_WORKER_STARTING, *endings}
    ):
        if entry.step_key is None or entry.step_key in ignored:
            continue
        if entry.dagster_event_type not in endings:
            steps[entry.step_key] = None
        elif entry.step_key in steps:
            steps[entry.step_key] = entry.timestamp
    return steps


def load_value(
    context: StepContext,
    asset: dg.AssetsDefinition,
    key: dg.AssetKey,
    partition: str | None,
    materialization: dg.EventLogRecord | None,
) -> Any:
    """Load one partition through the step's own IO manager.

    An input would load a backfill's whole range, and fail in a run with no partition. ``load_asset_value``
    builds a second IO manager, without the run's config, and never closes it.
    """
    step = context.get_step_execution_context()
    manager = io_manager_key(asset, key)
    assert manager is not None
    spec = asset.get_asset_spec(key)
    definition = spec.partitions_def
    shared: dict[str, Any] = {
        "asset_key": key,
        "partition_key": partition,
        "asset_partitions_def": definition,
        "dagster_type": output_type(asset, key),
        "resources": build_resources_for_manager(manager, step),
        "resource_config": step.resolved_run_config.resources[manager].config,
        "instance": context.instance,
    }
    with partition_loading_context(dynamic_partitions_store=context.instance):
        output = dg.build_output_context(
            name=key.path[-1] if is_external(asset) else asset.get_output_name_for_asset_key(key),
            run_id=materialization.run_id if materialization else None,
            step_key=materialization.event_log_entry.step_key if materialization else None,
            definition_metadata=spec.metadata,
            asset_spec=spec,
            asset_partition_key_range=dg.PartitionKeyRange(partition, partition) if partition else None,
            **shared,
        )
        subset = definition.subset_with_partition_keys([partition]) if definition and partition else None
        return getattr(context.resources, manager).load_input(
            dg.InputContext(
                name=key.path[-1],
                upstream_output=output,
                asset_partitions_subset=subset,
                log_manager=context.log,
                step_context=step,
                **shared,
            )
        )


def check_spec(name: str, **arguments: Any) -> dg.AssetCheckSpec:
    """Partitioned checks are a preview, about which the user can do nothing."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.AssetCheckSpec(name, **arguments)


def evaluation(
    spec: dg.AssetCheckSpec,
    result: dg.AssetCheckResult,
    partition: str | None,
    materialization: dg.EventLogRecord | None,
) -> AssetCheckEvaluation:
    """A result for one partition. A step can yield many of these, but only one ``AssetCheckResult``."""
    # Without its materialization, the UI counts the partition as missing and can show a green badge.
    target = materialization and AssetCheckEvaluationTargetMaterializationData(
        storage_id=materialization.storage_id,
        run_id=materialization.run_id,
        timestamp=materialization.timestamp,
    )
    return AssetCheckEvaluation(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=result.passed,
        metadata=result.metadata,
        severity=result.severity,
        description=result.description,
        blocking=spec.blocking,
        partition=partition,
        target_materialization_data=target,
    )


def check_outputs(context: dg.AssetCheckExecutionContext) -> Iterator[dg.Output]:
    """What steps downstream of a blocking check wait for."""
    for name in sorted(context.op_execution_context.selected_output_names):
        yield dg.Output(None, name)


def latest_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str
) -> dg.EventLogRecord | None:
    which = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(which, limit=1).records), None)


def evaluations(
    instance: dg.DagsterInstance, check: dg.AssetCheckKey, most: int
) -> Iterator[tuple[Any, float]]:
    """A check's results with their timestamps, newest first. They are read as they are needed."""
    done = {AssetCheckExecutionRecordStatus.SUCCEEDED, AssetCheckExecutionRecordStatus.FAILED}
    cursor, limit = None, 1
    while most > 0:
        page = instance.event_log_storage.get_asset_check_execution_history(check, limit, cursor, done)
        yield from ((record.evaluation, record.event.timestamp) for record in page if record.event)
        if len(page) < limit:
            return
        cursor, most, limit = page[-1].id, most - limit, min(limit * 10, 200)


def report(
    instance: dg.DagsterInstance, found: Iterable[AssetCheckEvaluation], run: dg.DagsterRun | None = None
) -> None:
    """Report results outside the check's own step.

    Dagster stores one runless result for a partition, and refuses the next. So these get a run.
    """
    for each in found:
        if run is None and each.partition is None:
            instance.report_runless_asset_event(each)
            continue
        run = run or instance.add_run(
            dg.DagsterRun("dq_badges", run_id=str(uuid.uuid4()), status=dg.DagsterRunStatus.SUCCESS)
        )
        kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION.value
        instance.report_dagster_event(
            dg.DagsterEvent(kind, run.job_name, event_specific_data=each), run.run_id
        )


def is_resource(definition: dg.ResourceDefinition, kind: type) -> bool:
    return issubclass(getattr(definition, "configurable_resource_cls", object), kind)


def instance_id(instance: dg.DagsterInstance) -> str:
    """The same for every process of a deployment. Empty if its storage ends with the process."""
    # Without DAGSTER_HOME, Dagster's commands work in a folder of this name.
    if instance.is_ephemeral or Path(instance.root_directory).name.startswith(".tmp_dagster_home"):
        return ""
    storage: Any = instance.run_storage
    storage.get_run_storage_id()  # two first calls may each make one, and the first that was stored counts
    return str(storage.get_run_storage_id())


def evaluations_of(instance: dg.DagsterInstance, run_id: str) -> list[Any]:
    entries = instance.all_logs(run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    return [entry.get_dagster_event().asset_check_evaluation_data for entry in entries]


def materializing(
    runs: Sequence[dg.DagsterRun], instance: dg.DagsterInstance, asset: dg.AssetKey
) -> list[dg.DagsterRun]:
    """The runs that select the asset, and the last that planned it, whichever job that belongs to."""
    records = instance.get_asset_records([asset]) if any(not run.asset_selection for run in runs) else []
    planned = {record.asset_entry.last_run_id for record in records}
    return [run for run in runs if asset in (run.asset_selection or ()) or run.run_id in planned]


def step_runs_with(context: dg.AssetExecutionContext, asset: dg.AssetKey) -> bool:
    return asset in context.job_def.asset_layer.executable_asset_keys


def resource_setting(context: Any, key: str, setting: str) -> Any:
    """One setting of a configured resource, read without starting the resource."""
    if isinstance(context, dg.SensorEvaluationContext):
        resources = context.repository_def.get_top_level_resources() if context.repository_def else {}
    else:
        resources = context.job_def.resource_defs
    resolved = resources[key].apply_config_mapping({"config": {}}) if key in resources else None
    return resolved.value["config"].get(setting) if resolved and resolved.value else None
