"""Which assets of a project get a monitor, with what options, and how they descend from one another."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import dagster as dg

from dq_assets import dbt, internals
from dq_assets.location import Described, Location
from dq_assets.monitor import MONITOR_TAG, Asset, Monitor, as_key, merged_options
from dq_assets.options import OptionKeywords, Options
from dq_core.errors import ConfigError

Selection = dg.AssetSelection | str | Sequence[str | dg.AssetKey | Asset]
Overrides = Mapping[Any, OptionKeywords | Literal[False]]

_MOST_NAMED = 5


class BlockingWarning(UserWarning):
    """``blocking=True`` cannot stop an asset that the same step builds."""


@dataclass
class Chosen:
    monitors: list[Monitor] = field(default_factory=list)
    skipped: dict[dg.AssetKey, str] = field(default_factory=dict)


def choose(
    given: dg.Definitions | Asset | Iterable[Asset],
    selection: Selection | None,
    overrides: Overrides,
    options: Mapping[str, Any],
) -> Chosen:
    graph = internals.asset_graph(_definitions(given))
    keys = set(graph.get_all_asset_keys())
    own = {_existing(key, keys, "overrides"): value for key, value in overrides.items()}
    selected, named = _selected(selection, graph, keys)
    sources = dbt.sources(graph.assets_defs)
    tagged = [asset for asset in graph.assets_defs if MONITOR_TAG in internals.op_tags(asset)]
    watched = {check.asset_key for asset in tagged for check in asset.check_keys}
    chosen, problems = Chosen(), []

    def describe(key: dg.AssetKey) -> Described:
        return Described(graph.get(key).assets_def, key, *sources.get(key, ()))

    def locate(described: Described) -> Location:
        merged = merged_options(options, described.options, own.get(described.key))
        return Location(described, Options.checked(merged))

    for key in sorted(selected.difference(*(asset.keys for asset in tagged))):
        described = describe(key)
        asked = key in named or key in own or described.options is not None
        if own.get(key, described.options) is False:
            chosen.skipped[key] = "Its options turn its monitor off."
        elif key in watched:
            chosen.skipped[key] = "It has a monitor already."
        elif not asked and internals.is_stub(described.spec):
            chosen.skipped[key] = "No asset builds it, so no run would check it."
        else:
            try:
                location = locate(described)
                if not asked and (reason := location.why_no_table):
                    chosen.skipped[key] = reason
                    continue
                monitor = Monitor.at(described, location)
                monitor.presumed = not (asked or location.is_known_table)
                monitor.find_references(lambda other: locate(describe(_existing(other, keys, "references"))))
                chosen.monitors.append(monitor)
            except ConfigError as error:
                name = key.to_user_string()
                problems.append(str(error) if str(error).startswith(name) else f"{name}: {error}")
    _refuse(problems, chosen)
    _link(chosen.monitors, graph, keys)
    return chosen


def warn_of_unblocked(monitors: Iterable[Monitor]) -> None:
    """Checks run when the step has ended, so they stop only later steps."""
    blocking = [each for each in monitors if each.options.blocking]
    inside: dict[dg.AssetKey, list[str]] = {}
    for asset in {id(each.asset): each.asset for each in blocking}.values():
        for spec in asset.specs:
            for parent in (dep.asset_key for dep in spec.deps):
                if parent != spec.key and parent in asset.keys:
                    inside.setdefault(parent, []).append(spec.key.to_user_string())
    pairs = [
        f"{each.key.to_user_string()} cannot stop {min(inside[each.key])}"
        for each in blocking
        if each.key in inside
    ]
    if pairs:
        more = f", and {len(pairs) - _MOST_NAMED} more" if len(pairs) > _MOST_NAMED else ""
        warnings.warn(
            f"blocking=True stops later steps only, and one step builds both of each pair: "
            f"{', '.join(pairs[:_MOST_NAMED])}{more}. To stop them, split the step: for dbt, into two "
            "@dbt_assets with select= and exclude=.",
            BlockingWarning,
            stacklevel=4,
        )


def _definitions(given: Any) -> dg.Definitions:
    if isinstance(given, dg.Definitions):
        return given
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, Asset | str) else [given]
    if wrong := [each for each in listed if not isinstance(each, Asset)]:
        raise ConfigError(f"Expected Definitions or a list of assets but got {wrong[0]!r}.")
    return dg.Definitions(assets=listed)


def _existing(given: Any, keys: set[dg.AssetKey], where: str) -> dg.AssetKey:
    from difflib import get_close_matches

    key = as_key(given)
    if key not in keys:
        names = [each.to_user_string() for each in keys]
        close = [name for name in names if name.endswith(f"/{key.path[-1]}")]
        close += get_close_matches(key.to_user_string(), names, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise ConfigError(f"{where} names {key.to_user_string()}, which is no asset here.{hint}")
    return key


def _selected(
    selection: Selection | None, graph: Any, keys: set[dg.AssetKey]
) -> tuple[set[dg.AssetKey], set[dg.AssetKey]]:
    """The assets, and those of them that were named one by one."""
    if selection is None:
        return keys, set()
    selected, named = set(), set()
    for each in (
        [selection] if isinstance(selection, str | dg.AssetKey | dg.AssetSelection | Asset) else selection
    ):
        if isinstance(each, dg.AssetsDefinition) and len(each.keys) > 1:
            selected |= {_existing(key, keys, "selection") for key in each.keys}
        elif isinstance(each, dg.AssetSelection):
            selected |= each.resolve(graph)
        elif isinstance(each, str) and not each.replace("/", "_").replace("-", "_").isidentifier():
            selected |= dg.AssetSelection.from_string(each).resolve(graph)
        else:
            named.add(_existing(each, keys, "selection"))
    return selected | named, named


def _refuse(problems: Sequence[str], chosen: Chosen) -> None:
    if problems:
        more = [f"And {len(problems) - _MOST_NAMED} more."] if len(problems) > _MOST_NAMED else []
        hint = "To leave an asset out, use selection=, or map its key to False in overrides=."
        raise ConfigError("\n".join([*problems[:_MOST_NAMED], *more, hint]))
    if not chosen.monitors:
        reasons = [f"{key.to_user_string()}: {why}" for key, why in chosen.skipped.items()]
        raise ConfigError("\n".join(["There is no table to watch.", *reasons[:_MOST_NAMED]]))
    seen: dict[str, Monitor] = {}
    for monitor in chosen.monitors:
        if (other := seen.setdefault(monitor.named("checks"), monitor)) is not monitor:
            raise ConfigError(
                f"The monitors of {other.key.to_user_string()} and {monitor.key.to_user_string()} would "
                "have the same name. Give one of them a name in overrides=."
            )


def _link(monitors: Sequence[Monitor], graph: Any, keys: set[dg.AssetKey]) -> None:
    watched = {monitor.key for monitor in monitors}
    nearest: dict[dg.AssetKey, set[dg.AssetKey]] = {}
    for key in graph.toposorted_asset_keys:
        parents = graph.get(key).parent_keys - {key}
        nearest[key] = {
            each for parent in parents for each in ([parent] if parent in watched else nearest[parent])
        }
    for monitor in monitors:
        monitor.upstream = sorted(nearest[monitor.key])
        if monitor.model_key in keys:  # the user's own model of that table
            monitor.model_key = monitor.sibling("dq_model")
