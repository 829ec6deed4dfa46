"""``dq score``."""

from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import click

from dq_core.storage.stores import Stores

from . import console, options, pages

_CELLS_IN_MEMORY = 5_000_000  # a larger table is scored again as it is written, and never held


@click.command()
@click.argument("file")
@options.name
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the rows and their scores here: .parquet, .csv, .tsv or .jsonl.",
)
@click.option("--flagged-only", is_flag=True, help="Write only the flagged rows.")
@options.row_check
@options.report
@options.as_json
@options.reader
@options.stores
def score(
    file: str,
    name: str,
    output: Path | None,
    flagged_only: bool,
    row_check: options.RowCheck,
    page: Path | None,
    as_json: bool,
    reader: options.Reader,
    stores: Stores,
) -> int:
    """Score each row, and say why the odd ones are odd.

    Good data has a few flagged rows too, so this exits with 1 only if FILE fails as a whole.
    Nothing is added to the history.
    """
    from dq_core import files, reports

    if output:
        files.check_output(output, file)
    stores.registry.sync(name)
    version = stores.registry.version(name, row_check.model_version)
    model = stores.registry.read(version)
    source = reader.read(file, stores, model, redact=row_check.redact or ())
    added: Any = model.scorer(row_check.threshold, available=source.columns)
    is_held = source.cells is not None or source.row_count * len(source.columns) <= _CELLS_IN_MEMORY
    with console.progress(f"Scoring {source.row_count:,} rows"):
        if output and is_held:
            scored, verdict = model.score_and_check(source.table, **row_check.arguments)
            added = scored.select(added.schema.names)
        else:
            verdict = model.check(source.frame, **row_check.arguments)
    if output:
        with console.progress(f"Writing {output}"):
            files.write(source, added, output, keep="dq_is_anomaly" if flagged_only else None)

    subject, word = f"{name}: {Path(file).name}", "passed" if verdict.passed else "failed"
    counts = [("Rows", f"{verdict.rows:,}"), ("Flagged rows", f"{verdict.flagged:,}")]
    facts = [("Date", f"{date.today()}"), *counts, ("Model", f"version {version.version}")]
    report, title = reports.rows(verdict, pages.origin(source, version.version)), f"{subject} {word}"
    console.save_page(reports.Report(reports.Banner(subject, word, facts)) + report, title, page)
    report = reports.Report(reports.Heading(title)) + report
    if output:
        written = verdict.flagged if flagged_only else verdict.rows
        report += reports.Report(reports.Text(f"Wrote {written:,} rows to {output}."))
    if as_json:
        console.show_json({"name": name, "model_version": version.version, **asdict(verdict)})
    else:
        console.show(report)
    return console.PASSED if verdict.passed else console.ANOMALIES
