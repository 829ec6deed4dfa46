"""``dq status``, and the pages that ``--report`` writes."""

import re
from html import unescape
from pathlib import Path

import pandas as pd

from tests.storage.samples import orders


def text_of(path):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", Path(path).read_text().partition("<body>")[2])).split())


def test_status_exits_with_1_while_an_incident_is_open(dq):
    nothing = dq("status")
    assert nothing.code == 2 and "There is no monitor" in nothing.err

    dq("check today.csv --name orders")
    assert dq("status").code == 0
    orders().drop(columns="city").to_csv("less.csv", index=False)
    dq("check less.csv --name orders")
    result = dq("status --json --report status.html")
    (monitor,), (incident,) = result.json["monitors"], result.json["incidents"]
    assert (result.code, monitor["health"], monitor["incidents"]) == (1, "failed", [incident["id"]])
    assert f"dq acknowledge {incident['id']}" in text_of("status.html")

    dq(f"acknowledge {incident['id']} --note 'Asked the vendor' --author on-call")
    result = dq("status")
    assert result.code == 1 and "on-call: Asked the vendor" in result.out
    dq(f"accept --incident {incident['id']}")
    assert dq("status").code == 0


def test_each_cause_has_its_rows_by_line_and_a_command_that_gives_them_all(dq, trained):
    rows = orders(300, seed=1)
    rows.loc[:59, "price"] *= 1000
    rows.loc[290:, "qty"] = -5
    Path("odd file.csv").write_text("An export\n\n" + rows.to_csv(index=False, sep=";"))
    assert dq("check 'odd file.csv' --name orders --delimiter ';' --report page.html").code == 1
    page, lines = text_of("page.html"), Path("odd file.csv").read_text().splitlines()

    assert re.match(r"orders: odd file.csv failed Date \d{4}-.* Rows 300 .* Model version 1 ", page)
    assert "price: too high in 60 rows" in page and "qty: too low in 10 rows" in page
    named = re.findall(r"(\d+) (\S+) qty is -5", page)
    assert len(named) == 5 and all(lines[int(line) - 1].startswith(f"{key};") for line, key in named)

    assert dq(re.search(r"dq (score .* flagged\.csv)", page)[1]).code == 1
    flagged = pd.read_csv("flagged.csv", sep=";")
    assert f"All {len(flagged)} flagged rows" in page and (flagged["dq_column"] == "qty").sum() >= 10


def test_a_first_batch_is_not_called_passed(dq):
    dq("check today.csv --name orders --report page.html")
    assert re.match(r"orders: today.csv (not|partly) judged", text_of("page.html"))


def test_a_missing_or_unreadable_column_gives_a_failed_page(dq, trained):
    for rows in (orders().drop(columns="price"), orders().assign(price="cheap")):
        rows.to_csv("batch.csv", index=False)
        for command in ("check", "score"):
            Path("page.html").write_text("passed")
            assert dq(f"{command} batch.csv --name orders --report page.html").code != 0
            assert text_of("page.html").startswith("orders: batch.csv failed") and "price" in text_of(
                "page.html"
            )


def test_a_wrong_option_gives_a_failed_page_and_help_gives_none(dq):
    assert dq("check --report page.html --help").code == 0 and not Path("page.html").exists()
    for wrong, cause in (("--metrics gone.yml", "gone.yml"), ("--threshold 200", "threshold")):
        Path("page.html").write_text("passed")
        assert dq(f"check today.csv --name orders {wrong} --report page.html").code == 2
        assert "failed" in text_of("page.html") and cause in text_of("page.html")


def test_the_history_marks_what_was_accepted_and_what_was_not_judged(dq):
    rule = "{strategy: RelativeRateOfChangeStrategy, max_rate_increase: 2}"
    Path("checks.yml").write_text(f"- {{analyzer: Size, strategy: {rule}}}")
    for day, rows in enumerate([10, 11, 50], start=1):
        orders(rows, seed=day).to_csv(f"{day}.csv", index=False)
        dq(f"check {day}.csv --name orders --time 2024-01-0{day} --metrics checks.yml")
    dq("accept 3.csv --name orders --note 'A sale'")

    dq("history --name orders --report metrics.html")
    assert "Batches 3 Failed 0 Not judged 1 Metrics 1 Accepted 2024-01-03" in text_of("metrics.html")
    assert "1 flagged among 2 judged points, of 3. A person accepted 1" in text_of("metrics.html")
    assert re.search(r'href="#(part-1)">Size<.*id="\1"', Path("metrics.html").read_text(), re.DOTALL)

    dq("history --name orders --batches --report batches.html")
    assert re.search(r'3.csv 2024-01-03 accepted 50 Accepted .*"A sale" Size is 50', text_of("batches.html"))
