"""The status as one HTML file. Each table's page lies in it compressed, and is unpacked when it is opened."""

import base64
import calendar
import gzip
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from urllib.parse import quote

from dq_core.errors import ConfigError
from dq_core.monitor.links import DagsterLinks
from dq_core.reports import charts, health
from dq_core.reports.history import decision
from dq_core.reports.templating import render
from dq_core.reports.verdicts import moment
from dq_core.storage.batches import BatchRecord
from dq_core.storage.stores import Stores

from .columns import Column, columns_of
from .overview import Status, TableStatus

_LOCAL_DAGSTER = "http://localhost:3000"
_MOST_CHARTS = 12  # of one column


def site(status: Status, dagster_url: str | None = None) -> str:
    """A page that needs no other file. ``dagster_url`` is where its readers reach Dagster's UI.

    >>> site(Status.read()).lstrip().startswith("<!doctype html>")
    True
    """
    home, url = status.stores.home, dagster_url or os.environ.get("DQ_DAGSTER_URL") or _LOCAL_DAGSTER
    if not url.startswith(("http://", "https://")):
        raise ConfigError(f"Dagster's address is {url!r}. Give a URL, such as https://dagster.example.com.")
    shared = {
        "links": DagsterLinks(url),
        "address": _address,
        "moment": moment,
        "command": lambda *words: shlex.join(["dq", *words, *["--home", home] * (home != Stores().home)]),
    }
    pages, columns = {}, {}
    for table, own in columns_of(status.tables, status.stores.repository):
        pages[table.name] = _packed(_page(table, own, shared))
        columns[table.name] = [each.name for each in own]
    return str(
        render(
            "status/site.html", title="Data quality", status=status, pages=pages, columns=columns, **shared
        )
    )


def _page(table: TableStatus, columns: list[Column], shared: dict[str, object]) -> str:
    days = defaultdict(list)
    for record in reversed(table.batches):
        days[record.batch.time.date()].append(record)
    for records in days.values():
        records.sort(key=lambda each: health.rank(table.verdicts[each.batch.id]))
    return render(
        "status/table.html",
        table=table,
        days=days,
        verdicts={day: table.verdicts[own[0].batch.id] for day, own in days.items()},
        months=_months(days),
        columns=columns,
        charts=_charts,
        decision=decision,
        worst_first=health.worst_first,
        **shared,
    )


def _charts(column: Column) -> list[charts.Chart]:
    by_need = sorted(column.drawn, key=lambda each: (each.verdicts[-1] != "failed", not each.is_marked.any()))
    return [charts.history_chart(each) for each in by_need[:_MOST_CHARTS]]


def _months(days: Iterable[date]) -> list[tuple[date, list[date]]]:
    """The first day of each month that has a batch, with the days of its whole weeks."""
    firsts = sorted({day.replace(day=1) for day in days})
    return [(first, list(calendar.Calendar().itermonthdates(first.year, first.month))) for first in firsts]


def _address(name: str, at: BatchRecord | date | None = None) -> str:
    """Of a table's page, open at a day."""
    day = at.batch.time.date() if isinstance(at, BatchRecord) else at
    return f"#{quote(name, safe='')}" + (f"/{day}" if day else "")


def _packed(page: str) -> str:
    return base64.b64encode(gzip.compress(page.encode(errors="replace"), 6, mtime=0)).decode()
