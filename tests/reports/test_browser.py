"""The pages as a reader meets them, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import dq_core
from dq_core import reports
from dq_core.monitor.history import metric_history
from dq_core.reports.status import Status, site
from tests.assets.project import needs
from tests.reports.conftest import MARKUP, sales
from tests.storage.samples import model, orders

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
OUT_OF_PLACE = """() => [...document.querySelectorAll("body *")].filter(each => {
    const box = each.getBoundingClientRect();
    const isSmall = each.matches("svg text") && box.height > 0 && box.height < 11;
    return isSmall || box.left < 0 || box.right > innerWidth;
}).map(each => each.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def folder(company, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    monitor = dq_core.TableMonitor("staging", stores=company, row_check=False)
    checked = monitor.check(sales(0).assign(price=-1e9), time="2024-01-13", save=False)
    faulty = orders(seed=1).assign(city=MARKUP * 3, price=-5.0)
    points = metric_history(company, {"dataset": "staging"})
    for name, report in {
        "check": reports.batch(checked)
        + reports.rows(model().check(faulty))
        + reports.drift(model().drift(faulty)),
        "history": reports.metric_history(
            "History", points.assign(time=points["dataset_date"], series=points["metric"]), 99
        ),
        "batches": reports.batches("Batches", monitor.state()),
    }.items():
        (folder / f"{name}.html").write_text(report.html(name))
    (folder / "status.html").write_text(site(Status.read(company)))
    return folder


@pytest.fixture(scope="module")
def browser():
    needs("chromium on the PATH", shutil.which("chromium"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, folder):
    page, faults = browser.new_page(base_url=f"{folder.as_uri()}/"), []
    page.on("request", lambda request: request.url.startswith(folder.as_uri()) or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    expect.set_options(timeout=60_000)
    yield page
    page.close()
    assert faults == []


def test_nothing_scrolls_sideways_labels_keep_their_size_and_markup_stays_text(page):
    for address in (
        "check.html",
        "history.html",
        "batches.html",
        "status.html",
        "status.html#staging/2024-01-09",
    ):
        page.goto(address)
        expect(page.get_by_text("A sale <img" if "#" in address else MARKUP[:8]).first).to_be_attached()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for width in (390, 1280, 1440):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(OUT_OF_PLACE) == [], (address, width)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("img").count() == 0


def test_tables_are_found_by_name_column_owner_and_health(page):
    page.goto("status.html")
    tables = page.locator(".tables > div:visible")
    for words, found in (("MARTS/", 1), ("salary", 3), ("finance staging", 1), ("no such", 0), ("", 3)):
        page.get_by_label("Search").fill(words)
        expect(tables).to_have_count(found)
        expect(page.get_by_text("Nothing matches")).to_be_visible(visible=not found)
    page.get_by_role("button", name="2 failed").click()
    expect(tables).to_have_count(2)


def test_one_click_on_a_day_explains_it_and_offers_its_review(page):
    page.goto("status.html")
    page.locator(".tables > div", has_text="staging").get_by_title("2024-01-11: failed").click()
    day = page.locator("[data-day]:visible")
    expect(day).to_contain_text("2024-01-11")
    expect(day.get_by_text("price").first).to_be_in_viewport()
    expect(day.get_by_role("link", name="Accept", exact=True)).to_be_in_viewport()

    page.locator("#table").get_by_title("2024-01-09: accepted").click()
    expect(day).to_contain_text(f"A sale {MARKUP}")
    expect(day).to_contain_text("1,500")
    expect(day).to_contain_text("metrics failed")

    page.get_by_label("Search columns").fill("whole")
    chart = page.locator("figure:visible").first
    chart.locator(".readings path").first.hover()
    expect(chart.locator("output")).to_have_text("2024-01-01: 300, not judged")

    page.get_by_role("link", name="All tables").click()
    page.locator(".tables").get_by_role("link", name="new <img").click()
    expect(page.locator("#table h1")).to_contain_text("partly judged")
