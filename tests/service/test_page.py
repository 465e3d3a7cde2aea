"""The token, and the page in a real browser."""

import re
import shutil

import pytest

from tests.service import PART, Service

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

TOKEN = "a-token-for-tests"
MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), token=TOKEN) as service:
        yield service


@pytest.fixture
def page():
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=300_000)  # a first run compiles kernels
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=browser, args=QUIET).new_page()


def test_the_token_guards_all_that_is_the_users(guarded):
    for wrong in (b"", b"Bearer", b"Bearer a-token", b"Basic " + TOKEN.encode(), b"Bearer \xff"):
        for path in ("/plans", "/sessions/x/decision", "/metrics"):
            assert guarded.get(path, headers={"Authorization": wrong}).status_code == 401
    assert guarded.get("/health", headers={"Authorization": ""}).status_code == 200
    assert guarded.get("/plans", headers={"Host": "tempo.example"}).status_code == 200
    assert guarded.get("/plans", headers={"Origin": "http://other.example"}).status_code == 403
    assert guarded.get("/openapi.json").json()["security"] == [{"token": []}]


def test_from_a_token_and_a_domain_to_a_session(guarded, service, page):
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.goto(guarded.url)
    page.get_by_label("token").fill(TOKEN)
    page.get_by_text("Use it").click()
    expect(page.get_by_label("Example")).to_contain_text("bearings")

    page.goto(service.url)  # the other tests share its workers
    page.get_by_label("Example").select_option("bearings")
    expect(page.locator("#files")).to_contain_text("bearing_lifetimes.csv")
    page.get_by_label("The domain").fill(PART.replace("cost: 5", f"{MARKUP}: 5"))
    expect(page.locator("#verdict")).to_contain_text(f"Unknown key '{MARKUP}'")
    expect(page.locator("#lines .faulty")).to_have_text("9")
    page.get_by_label("The domain").fill(
        PART.replace("name: part", f"name: {MARKUP}").replace("101", "2").replace("100]", "1]")
    )
    page.get_by_role("button", name="Plan", exact=True).click()
    expect(page.frame_locator("#report").locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("#status")).to_contain_text("replace once the wear_out clock reaches 49")

    page.get_by_text("Start a session").click()
    expect(page.locator("#advice")).to_contain_text("Now: wait")
    expect(page.locator(".belief")).to_have_attribute("title", re.compile("^Phase 1 of"))
    page.get_by_text("Go to the next review").click()
    expect(page.locator("#advice")).to_contain_text("Now: replace")
    expect(page.locator(".belief")).not_to_have_attribute("title", re.compile("^Phase 1 of"))
    page.locator("#possible .main").click()
    expect(page.locator("#history")).to_contain_text("did replace")
    page.get_by_label("wear_out").fill("5000")
    page.get_by_text("Report this state").click()
    expect(page.locator("#warnings")).to_contain_text("very unlikely")

    session = "/sessions/" + page.locator("#session-id").inner_text()
    service.post(f"{session}/events", key="from elsewhere", time=700, event="wear_out").raise_for_status()
    expect(page.locator("#history")).to_contain_text("saw wear_out")
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    expect(page.locator("#history")).to_contain_text("saw wear_out")
    assert page.locator("html").evaluate("html => html.scrollWidth") <= 360
    assert not faults and all(url.startswith((guarded.url, service.url)) for url in requested)

    page.goto(f"{service.url}/plans/{service.get(session).json()['plan']}/report")
    assert page.evaluate("window.origin") == "null"
