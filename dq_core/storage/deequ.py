"""Reading the JSON file of Deequ's FileSystemMetricsRepository."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from dq_core.errors import DataError
from dq_core.metrics.analyzers.base import Analyzer
from dq_core.metrics.catalog import ANALYZERS, analyzer_from_dict
from dq_core.metrics.keys import ResultKey
from dq_core.metrics.measurement import Metric
from dq_core.metrics.records import Record, metric_records, record


@dataclass(frozen=True)
class DeequImport:
    """What was imported.

    Attributes:
        ambiguous: Metrics that one key holds twice, because Deequ does not write their filters. They
            can be loaded, but are part of no check's history.
    """

    keys: int
    values: int
    ambiguous: tuple[str, ...]


def read_deequ(path: str | os.PathLike[str], tags: Mapping[str, str]) -> tuple[list[Record], DeequImport]:
    try:
        results = {
            ResultKey(item["resultKey"]["dataSetDate"], item["resultKey"]["tags"] | dict(tags)): item
            for item in json.loads(Path(path).read_bytes())
        }
        rows: list[Record] = []
        ambiguous: list[str] = []
        for key, item in results.items():
            rows += _key_records(key, item["analyzerContext"]["metricMap"], ambiguous)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} is not a file of Deequ's FileSystemMetricsRepository ({type(error).__name__}: {error})."
        ) from error
    return rows, DeequImport(
        len({(row["dataset_date"], row["tags"]) for row in rows}), len(rows), tuple(ambiguous)
    )


def _key_records(key: ResultKey, entries: list[dict[str, Any]], ambiguous: list[str]) -> Iterator[Record]:
    known = defaultdict(list)
    for entry in entries:
        if analyzer := _analyzer(entry["analyzer"]):
            known[analyzer].append(entry)
        else:
            yield from _foreign_records(key, entry, entry["analyzer"])
    for analyzer, found in known.items():
        if len(found) == 1:
            numbers = dict(_numbers(found[0]["metric"]))
            yield from metric_records(key, Metric(analyzer, numbers.pop("", None), numbers))
            continue
        ambiguous.append(f"{analyzer.title} at {key.time:%Y-%m-%d %H:%M}")
        for copy, entry in enumerate(found):
            yield from _foreign_records(key, entry, entry["analyzer"] | {"copy": copy})


def _analyzer(described: dict[str, Any]) -> Analyzer | None:
    """Ours that means the same, if there is one."""
    given = described | described.get("analyzerOptions", {})
    given = {
        re.sub("[A-Z]", lambda match: "_" + match[0].lower(), name): value for name, value in given.items()
    }
    name = given["analyzer_name"]
    if "first_column" in given:
        given["columns"] = [given["first_column"], given["second_column"]]
    if "quantiles" in given:
        given["quantiles"] = [float(quantile) for quantile in given["quantiles"].split(",")]
    if name not in ANALYZERS or "aggregate_column" in given:
        return None
    parameters = {field.name: given[field.name] for field in fields(ANALYZERS[name]) if field.name in given}
    return analyzer_from_dict({"analyzer": name, **parameters})


def _foreign_records(key: ResultKey, entry: dict[str, Any], identity: dict[str, Any]) -> Iterator[Record]:
    """Numbers that no analyzer of ours continues. They are kept under Deequ's own description."""
    metric = entry["metric"]
    entity = metric.get("entity", "Column").replace("Mutli", "Multi")
    instance = metric.get("instance", metric.get("column"))
    for part, value in _numbers(metric):
        name = part or metric["name"]
        labels = {"entity": entity, "instance": instance, "name": name, "metric": f"{name}({instance})"}
        yield record(key, "metric", json.dumps(identity, sort_keys=True), part=part, value=value, **labels)


def _numbers(metric: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Flattened as Deequ does it. A metric's only number has no name."""
    value = metric["value"]
    match metric["metricName"]:
        case "DoubleMetric":
            yield "", value
        case "KeyedDoubleMetric":
            yield from ((f"{metric['name']}-{name}", number) for name, number in value.items())
        case "HistogramMetric":
            yield "Histogram.bins", value["numberOfBins"]
            for category, counted in value["values"].items():
                yield f"Histogram.abs.{category}", counted["absolute"]
                yield f"Histogram.ratio.{category}", counted["ratio"]
            if "tailCount" in value:
                yield "Histogram.tailCount", value["tailCount"]
        case "HistogramBinnedMetric":
            yield "HistogramBinned.bins", value["numberOfBins"]
            for index, counted in enumerate(value["bins"]):
                yield f"HistogramBinned.abs.bin{index}", counted["frequency"]
            if "nullCount" in value:
                yield "HistogramBinned.nullCount", value["nullCount"]
        case "KLLMetric":
            yield "KLL.buckets", len(value["buckets"])
            for bucket in value["buckets"]:
                yield from zip(
                    ("KLL.low", "KLL.high", "KLL.count"),
                    map(bucket.get, ("lowValue", "highValue", "count")),
                    strict=True,
                )
        case other:
            raise ValueError(f"unknown kind of metric {other!r}")
