"""The report in Chromium."""

import shutil

import pytest

from tests.support import write_entry

pytestmark = pytest.mark.external

SCRIPT = "<script>alert(1)</script>"
IMAGE = "</script><!--<img src=x onerror=alert(2)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, team, store, tmp_path):
    """The open report. A dialog, a script error or a request for anything else fails the test."""
    hostile = f"title: '{SCRIPT}'\ncategory: '{IMAGE}'\nproject: '{IMAGE}'\ntags: [{'x' * 300}]"
    write_entry(store, "hostile", f"---\n{hostile}\n---\n## Fix\n`{IMAGE}`\n```\n{SCRIPT}\n```\n")
    for number in range(60):
        write_entry(store, f"filler-{number}", f"title: Café filler {number}\nseverity: low")
    path = tmp_path / "report.html"
    path.write_text(team.report(), encoding="utf-8")
    page, trouble = browser.new_page(), []
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert trouble == []


def titles(page):
    return page.locator(".entry .title").all_text_contents()


def test_search_filters_and_order(page):
    assert page.text_content("#count") == "67 of 67"
    page.fill("#search", "POSTGRES concurrently")
    assert titles(page) == ["A Postgres migration locked the orders table"]
    page.fill("#search", "cafe 59")
    assert titles(page) == ["Café filler 59"]
    page.select_option("#status", "graduated")
    assert titles(page) == []
    page.click("#clear")
    page.select_option("#project", "shop")
    page.select_option("#severity", "low")
    assert titles(page) == ["NumPy was missing"]
    page.select_option("#project", "")
    page.select_option("#severity", "")
    page.select_option("#order", "count")
    assert titles(page)[:2] == ["The Postgres pool ran dry", "A forced push erased commits"]
    page.click("#more")
    assert len(titles(page)) == 67 and page.is_hidden("#more")


def test_markup_in_an_entry_stays_text(page):
    page.fill("#search", "alert")
    assert titles(page) == [SCRIPT]
    page.click(".entry summary")
    assert page.text_content(".detail code") == IMAGE
    assert page.text_content(".detail pre") == SCRIPT
    assert IMAGE in page.text_content("table")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_keyboard_reaches_an_entry_s_detail(page):
    page.keyboard.press("/")
    page.keyboard.type("forced")
    for _ in range(6):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "--force-with-lease" in page.inner_text(".detail")


def test_a_link_in_the_figures_opens_its_entry(page):
    page.click(".ranking >> text=A Postgres migration")
    assert "Retrying" in page.inner_text(".entry[open] .detail")
    page.click(".ranking >> text=module not found")
    page.wait_for_selector("text=2 of 67")
    assert titles(page) == ["NumPy was missing", "PyYAML was missing"]


def test_it_follows_the_colour_scheme_and_fits_a_phone(page):
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50
    page.set_viewport_size({"width": 360, "height": 700})
    page.click(".entry:has-text('alert(1)') summary")
    page.wait_for_selector(".detail")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
