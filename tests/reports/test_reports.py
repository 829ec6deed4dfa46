from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import dq_core
from dq_core import reports
from dq_core.reports import Code, Heading, Report, Table, Text
from tests.storage.samples import model, orders

PIECES = [*"\\`*_[]()<>|~&#!-+=.:@ 1a\n", "http://localhost/x.png", "www.a.org", "&amp;", "<b>", "```"]
users_text = st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def rendered(report):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.validateLink = lambda _: True  # as Dagster does, take SVG images
    return Page(parser.render(report.markdown()))


@settings(max_examples=300)
@given(users_text)
@example("![x](http://localhost/x.png)")
@example("a|b")
def test_users_text_stays_text_in_markdown_and_html(text):
    shown = text.replace("\n", " ").strip()
    for block, tags, times in (
        (Text(text), ["p"], 1),
        (Table([text], [[text]]), ["table", "thead", "tr", "th", "tbody", "tr", "td"], 2),
    ):
        page = rendered(Report(block))
        assert [tag for tag in page.tags if tag != "code"] == tags
        assert page.text.split() == shown.split() * times
    assert rendered(Report(Heading(text))).text.strip() == shown
    assert rendered(Report(Code(text))).tags == ["pre", "code"]
    assert Page(Report(Text(text)).html(text)).text.count(shown) >= 3


def test_addresses_do_not_become_links_and_plain_text_is_left_plain():
    assert reports.escape("see https://a.org/x or me@a.org") == "see `https://a.org/x` or `me@a.org`"
    assert reports.escape("air_time is 9,360 (87%).") == "air_time is 9,360 (87%)."


def test_a_terminal_gets_no_control_codes_or_markup():
    assert Report(Text("\x1b[31m[bold]x :smile:")).terminal() == "[31m[bold]x :smile:\n"


def test_a_failed_batch_shows_its_slice_causes_and_worst_rows():
    batch = orders(seed=1)
    batch.loc[(batch["city"] == "Zürich") & (batch.index % 4 > 0), "price"] *= 1000
    batch.loc[:9, "qty"] = -5
    verdict = model().check(batch, key_columns=["order_id"])
    page = rendered(reports.rows(verdict))

    assert "of flagged rows have city = Zürich" in page.text
    assert len(verdict.causes) > 1
    for cause in verdict.causes:
        assert f"{cause.column}: {cause.kind} in {cause.rows} rows" in page.text
        assert cause.examples[0].key["order_id"] in page.text and cause.examples[0].reason in page.text
    assert (page.tags.count("img"), page.tags.count("table")) == (1, len(verdict.causes))


def test_drift_has_a_chart_for_each_column_that_moved():
    assert "img" not in rendered(reports.drift(model().drift(orders(seed=1)))).tags
    moved = model().drift(orders(seed=1).assign(city="Paris, TX", price=500.0))
    assert rendered(reports.drift(moved)).tags.count("img") == len(moved.drifted_columns) == 2


@pytest.mark.parametrize("last_groups", [60, 0])
def test_many_failing_groups_fit_in_one_result(last_groups):
    def batch(groups, rows):
        return pd.DataFrame({"shop": np.repeat([f"{'é' * 400}{number}" for number in range(groups)], rows)})

    check = dq_core.MetricCheck(dq_core.Size(group_by="shop"), dq_core.SimpleThresholdStrategy(1, 5))
    days = [(dq_core.ResultKey(day), batch(60, 2)) for day in pd.date_range("2024-01-01", periods=8)]
    days[-1] = (days[-1][0], batch(last_groups, 9))
    [result] = dq_core.verify_many(days, [check], repository=dq_core.InMemoryRepository())[-1].checks

    assert not result.passed
    assert len(reports.metrics(result).markdown().encode()) < 100_000
    assert rendered(reports.metrics(result)).tags.count("img") == 4


def test_what_does_not_fit_is_left_out_and_said_so():
    huge = Table(["cell"], [["<" * 300]] * 100)
    markdown = Report(Text("The verdict."), huge, huge, Text("What to do.")).markdown()
    assert len(markdown.encode()) < 100_000
    assert markdown.startswith("The verdict.")
    assert "What to do.\n\nLeft out" in markdown
