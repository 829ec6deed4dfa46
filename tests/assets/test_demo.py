"""The demo as a newcomer meets it: the command, the UI in a browser, the daemon, and Ctrl-C."""

import os
import re
import shutil
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

import dq_assets
import dq_core
from dq_assets.demo import flights, shop
from dq_assets.demo.definitions import days
from dq_assets.monitoring import results
from tests.assets import servers
from tests.assets.project import Project, needs, orders, table_asset

pytestmark = pytest.mark.xdist_group("demo")

DQ = Path(sys.executable).with_name("dq")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("demo"), servers.free_port()
    home = folder / ".dq-demo" / "dagster"
    (home / "dq").mkdir(parents=True)
    (home / "dq" / "mlflow.db").write_text("left by a run that was stopped")
    log = folder / "demo.log"
    environment = os.environ | {"DQ_HOME": str(folder / "real"), "COLUMNS": "1000"}
    command = [DQ, "demo", "--port", str(port)]
    with (
        servers.serving(command, port, log, stop=signal.SIGINT, env=environment) as process,
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):
        yield SimpleNamespace(
            folder=folder, home=home, url=f"http://127.0.0.1:{port}", log=log, instance=instance
        )
    assert process.returncode == 0
    assert not servers.answers(port)
    assert "Traceback" not in log.read_text()


@pytest.fixture
def page(request):
    needs("chromium on the PATH", shutil.which("chromium"))
    demo = request.getfixturevalue("demo")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(base_url=demo.url, viewport={"width": 1500, "height": 1200})
        page.route(lambda url: not url.startswith(demo.url), lambda route: route.abort())
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page
        browser.close()


def test_the_summary_names_the_incidents_and_the_users_stores_are_untouched(demo):
    summary = demo.log.read_text()

    assert re.search(rf"{flights.DOUBLED_LOAD}.*Caught.*\n(  .*\n)*  metrics: ", summary)
    assert re.search(rf"{flights.WRONG_UNIT}.*Caught.*\n(  .*\n)*  row_anomalies: .*air_time", summary)
    assert int(re.search(r"(\d+) of 58 ordinary days of flights passed", summary)[1]) >= 55
    assert all(f"{fault.description}. Caught." in summary for fault in shop.FAULTS.values())
    assert re.search(r"\b(\d+) of the shop's \1 checks passed", summary)
    assert "stg_payments" in (demo.folder / ".dq-demo" / "status.html").read_text()
    assert not (demo.folder / "real").exists()


def test_a_second_demo_leaves_the_running_one_alone(demo):
    for arguments, message in [
        (["--no-ui"], "Another demo"),
        (["--port", demo.url.split(":")[-1]], "--port"),
    ]:
        done = subprocess.run([DQ, "demo", *arguments], cwd=demo.folder, capture_output=True, text=True)
        assert done.returncode == 2 and message in done.stderr


def test_the_daemon_retrains(demo):
    sensors_runs = dg.RunsFilter(tags={"dagster/sensor_name": "flights_retraining"})
    (run,) = servers.wait_for(
        lambda: [run for run in demo.instance.get_runs(sensors_runs) if run.is_finished]
    )

    assert run.is_success and run.tags["dq/cause"] == "more data"
    latest = demo.instance.get_latest_materialization_event(dg.AssetKey("flights_model"))
    assert latest.asset_materialization.metadata["version"].value == 2


def open_check(page, name, tab):
    page.goto(f"/assets/flights?view=checks&checkDetail={name}")
    expect(page.get_by_text("Latest execution")).to_be_visible()
    page.get_by_role("tab", name=tab).last.click()


def show_details(page):
    row = page.get_by_role("row").filter(has_text=results.DETAILS).locator("visible=true").last
    row.get_by_text("[Show Markdown]").click()


def test_the_ui_shows_the_model_the_badges_the_charts_and_the_reasons(page):
    page.goto("/assets/flights_model")
    expect(page.get_by_text(re.compile(r"Version \d is in use")).first).to_be_visible()

    page.goto("/assets/stg_orders?view=checks&checkDetail=references")
    expect(page.get_by_text("product_id has no match").first).to_be_visible()

    open_check(page, "row_anomalies", "Overview")
    expect(page.get_by_text("origin = JFK").first).to_be_visible()
    show_details(page)
    expect(page.get_by_role("cell", name=re.compile("air_time is .*; expected")).first).to_be_attached()

    open_check(page, "metrics", "Partitions")
    page.get_by_text(flights.DOUBLED_LOAD, exact=True).locator("visible=true").first.click()
    expect(page.get_by_text("View all historical executions")).to_be_attached()
    show_details(page)
    chart = page.get_by_role("dialog").locator("img[src^='data:image']").first
    assert chart.evaluate("image => image.decode().then(() => image.width)") > 100


def test_markup_in_the_data_is_text_and_a_batch_is_accepted_from_its_result(demo, page):
    categories = ["![x](http://localhost/x.png)", "a|b"]
    newest = days.get_last_partition_key()  # on the Overview, the sensor puts it back over an older day
    for category in categories:
        tables = {newest: flights.day(newest).assign(origin=category)}
        table = table_asset(tables, "flights", partitions_def=days)
        monitor = dq_assets.build_monitor(table, metrics=[], resource={"home": str(demo.home / "dq")})
        project = Project(dg.Definitions.merge(dg.Definitions([table]), monitor), demo.instance, "flights")
        project.materialize(newest)

        open_check(page, "row_anomalies", "Overview")
        show_details(page)
        expect(page.get_by_role("cell", name=category).first).to_be_attached()
        expect(page.locator("img[src*='x.png'], a[href*='x.png']")).to_have_count(0)

    page.goto(page.locator("a[href*='\"accept\"']").first.get_attribute("href"))
    expect(page.get_by_text("No errors")).to_be_visible()
    page.get_by_role("button", name="Launch Run").click()
    servers.wait_for(lambda: project.badge("row_anomalies")[newest])


def test_ctrl_c_stops_the_days(tmp_path):
    with subprocess.Popen(
        [DQ, "demo", "--no-ui"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as demo:
        servers.wait_for(lambda: (tmp_path / ".dq-demo/dagster/storage/flights").exists())
        demo.send_signal(signal.SIGINT)
        output = demo.communicate()[0].decode()

    assert demo.returncode and "Traceback" not in output and "ordinary days" not in output


def test_reviews_are_not_wiped_unasked(tmp_path):
    folder = tmp_path / ".dq-demo"
    stores = dq_core.Stores(folder / "dagster" / "dq")
    monitor = dq_core.TableMonitor("orders", stores=stores, row_check=False)
    monitor.exclude(monitor.check(orders(), time="2024-01-01").batch.time)

    def reopened():
        return subprocess.run([DQ, "demo", "--no-ui"], cwd=tmp_path, capture_output=True, text=True)

    assert "dq demo --fresh" in reopened().stderr
    (folder / "summary").write_text("What it caught.")
    assert "What it caught." in reopened().stdout
    assert len(stores.results.sql("FROM decisions")) == 1


def test_the_checkouts_workspace_loads_the_flights():
    workspace = yaml.safe_load((Path(__file__).parents[2] / "workspace.yaml").read_text())
    assert import_module(workspace["load_from"][0]["python_module"]["module_name"]).days is days
