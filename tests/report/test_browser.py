import http.client
import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client import sweeps
from tests.client.sweeps import cli
from tests.local.runs import HYPERSWEEP
from tests.programs import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-sync"]
PATIENCE = 240_000


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=QUIET, timeout=PATIENCE)


@pytest.fixture
def page(browser):
    """Fails the test for anything in the console, and for a request that is not under `page.home`."""
    page, said, asked = browser.new_page(viewport={"width": 1280, "height": 900}), [], []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: said.append(message.text))
    page.on("pageerror", lambda error: said.append(str(error)))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert not said
    assert asked and all(url.startswith(page.home) for url in asked)


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(folder):
        cli("report", folder, "--out", tmp_path / "report.html")
        page.home = (tmp_path / "report.html").as_uri()
        page.goto(page.home)
        page.wait_for_selector("body[data-drawn]")

    return open_report


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    with subprocess.Popen([*HYPERSWEEP, "dashboard", runs, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield runs, urlsplit(re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0])
        finally:
            process.terminate()


def share_painted(page, chart):
    """How much of a canvas is filled in a shade of blue, which the grid is not."""
    return page.locator(f"#{chart} canvas").evaluate("""canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const blue = (red, at) => at % 4 == 0 && data[at + 3] == 255 && data[at + 2] - red > 20;
        return 4 * data.filter(blue).length / data.length;
    }""")


def column(page, index):
    return page.locator(f"#trials td:nth-child({index})").all_inner_texts()


def test_report_draws_every_picture_and_answers_the_pointer(page, open_report, tmp_path, journal):
    open_report(sweeps.append(tmp_path / "run", journal))
    assert page.locator("h2").first.inner_text() == "GPUs against time" and not page.locator(".empty").count()
    assert "grew" in page.inner_text("#legend") and "paused" in page.inner_text("#legend")

    timeline, place = page.locator("#timeline canvas"), {"position": {"x": 70, "y": 350}}
    assert share_painted(page, "timeline") > 0.3 and share_painted(page, "leads") and share_painted(page, "curves")
    timeline.click(**place)
    assert "Trial 0" in page.inner_text("#chosen h2") and "steps 0 to 3 on 1 GPU" in page.inner_text("#tip")
    whole = timeline.evaluate("canvas => canvas.toDataURL()")
    timeline.drag_to(timeline, source_position={"x": 300, "y": 99}, target_position={"x": 500, "y": 99})
    assert timeline.evaluate("canvas => canvas.toDataURL()") != whole
    timeline.dblclick(position={"x": 5, "y": 5})
    assert timeline.evaluate("canvas => canvas.toDataURL()") == whole

    grip = page.locator("#parallel .grip").last
    grip.drag_to(grip, source_position={"x": 16, "y": 2}, target_position={"x": 16, "y": 100})
    assert 0 < int(page.inner_text("#parallel-note").split()[0]) < 30

    page.get_by_role("button", name="score").click()
    scores = list(map(float, column(page, 4)))
    page.click("#next")
    scores += map(float, column(page, 4))
    assert scores == sorted(scores) and len(scores) == 30
    page.fill("#filter", "completed")
    assert set(column(page, 3)) == {"Completed"}


def test_users_text_stays_text_in_the_page(page, open_report, real):
    open_report(real.folder)
    assert page.title() == "test · HyperSweep" and not page.locator("main a, main b, main script").count()
    assert {sweeps.SCRIPT, sweeps.LINK, "=1+1"} <= set(column(page, 8))
    assert page.locator("#parallel .title").last.text_content() == sweeps.METRIC
    assert sweeps.LINK in page.locator("#parallel .tick").all_text_contents()
    assert sweeps.SCRIPT in page.inner_text("#notes")


def test_wholly_failed_sweep_shows_its_crashes_and_why(page, open_report, tmp_path):
    open_report(sweeps.append(tmp_path / "run", sweeps.simulated(crashing=True)))
    assert "all failed" in page.inner_text("#notes") and "crashed" in page.inner_text("#legend")
    assert page.inner_text("#curves") == "No trial has a finite score."
    assert not re.search("NaN|undefined|null", page.inner_text("body"))


def test_dashboard_follows_a_sweep_from_before_its_start_to_its_end(page, dashboard, journal):
    runs, url = dashboard
    page.home = url.geturl()
    with sweeps.running(sweeps.append(runs / "<i>a&b #1", [])) as folder:
        page.goto(page.home)
        page.get_by_role("link", name=folder.name).click()
        expect(page.locator("#notes")).to_have_text("This sweep has not started.")
        sweeps.append(folder, journal[:2])
        expect(page.locator("#timeline")).to_have_text("No trial has started.")
        assert not re.search("NaN|undefined|null", page.inner_text("body"))
        sweeps.append(folder, journal[2:200])
        expect(page.locator("#phase")).to_have_text("Running")
        assert "Running" in column(page, 3) and share_painted(page, "timeline") > 0.1
        sweeps.append(folder, journal[200:])
    expect(page.locator("#phase")).to_have_text("Succeeded")
    page.get_by_role("link", name="HyperSweep").click()
    expect(page.get_by_role("link", name=folder.name)).to_be_visible()


@pytest.mark.parametrize(
    ("host", "path", "status"),
    [
        ("localhost:9", "/TOKEN/", 200),
        ("localhost", "/TOKEN/content/own", 200),
        ("rebound.example", "/TOKEN/", 421),
        ("127.0.0.1.rebound.example:80", "/TOKEN/", 421),
        ("localhost", "/TOKEN/sweeps/..%2Fother", 404),
        ("localhost", "/", 403),
        ("localhost", "/content/own", 403),
        ("localhost", "/TOKEN0/sweeps/own", 403),
    ],
)
def test_dashboard_serves_only_its_own_sweeps_to_loopback_with_its_token(dashboard, journal, host, path, status):
    runs, url = dashboard
    for folder in (runs / "own", runs.parent / "other"):
        if not folder.exists():
            sweeps.append(folder, journal[:2])
    connection = http.client.HTTPConnection("127.0.0.1", url.port)
    connection.request("GET", path.replace("TOKEN", url.path.strip("/")), headers={"Host": host})
    assert connection.getresponse().status == status
    connection.close()


def test_dashboard_on_a_taken_port_says_so(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in cli("dashboard", tmp_path, "--port", taken.getsockname()[1], expect=1)
