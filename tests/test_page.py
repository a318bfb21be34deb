"""The web page's main journeys, and the report, in real Chromium."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import matinee
from tests import worlds
from tests.servers import require, serving

MARKUP = "<img src=x onerror=alert(1)><b>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require(path := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def data():
    films = worlds.films().with_columns(title=pl.col("title").str.replace("Film 79", MARKUP))
    return matinee.read(worlds.clubs(), items=films)


@pytest.fixture(scope="module")
def address(browser, data, tmp_path_factory):
    matinee.train(data, "weighted", weights="8,4,4,1,1").save(folder := tmp_path_factory.mktemp("model"))
    with serving(folder) as (_, client):
        yield str(client.base_url)


@pytest.fixture
def page(browser):
    """Any console error, dialog or request to another address fails the test."""
    page = browser.new_page()
    page.faults = []
    page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("dialog", lambda dialog: page.faults.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1", "file:")) or page.faults.append(sent.url))
    yield page
    page.close()
    assert page.faults == []


def top_genre(page):
    return worlds.genre_of(page.locator(".banner").get_attribute("data-item"))


def test_a_newcomer_has_personal_rows_after_three_clicks(page, address):
    page.goto(address)
    tiles = page.locator("#questions button")
    expect(tiles).to_have_count(16)
    for at in range(3):
        tiles.nth(at).click()
    expect(page.locator(".row[data-kind=because]")).to_have_count(2)
    assert "?user=guest-" in page.url


def test_an_export_can_be_dropped_in(page, address):
    page.goto(address)
    diary = b"Title,Date\nFilm 41,1/31/24\nFilm 42,1/30/24\nZardoz,1/29/24\n"
    page.locator("input[type=file]").set_input_files({"name": "netflix.csv", "mimeType": "text/csv", "buffer": diary})
    expect(page.locator("#toast")).to_contain_text("Matched 2 titles. 1 not in this catalogue, such as Zardoz.")
    assert top_genre(page) == 2


def test_dismissing_by_keyboard_updates_the_rows_and_can_be_undone(page, address):
    page.goto(f"{address}?user=1")
    page.locator(".card .tile").first.focus()
    page.keyboard.press("ArrowRight")
    card = page.locator(f".card[data-item='{page.locator('.card:focus-within').get_attribute('data-item')}']")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(card).to_have_count(0)
    expect(page.locator(".card:focus-within")).to_have_count(1)
    page.get_by_role("button", name="Undo").click()
    expect(card).to_have_count(1)


def test_details_give_reasons_and_neighbours_and_take_stars(page, address):
    page.goto(f"{address}?user=2")
    page.get_by_role("button", name="Why this?").click()
    expect(page.locator("#why")).to_contain_text("number 1 of your top picks")
    expect(page.locator("#similar .card")).to_have_count(6)
    title = page.locator("#detail h1").inner_text()
    page.get_by_role("button", name="5 of 5 stars").click()
    expect(page.locator(".row[data-kind=because] h2").first).to_have_text(f"Because you liked {title}")


def test_filters_search_and_markup_on_a_phone(page, address):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{address}?user=0")
    page.get_by_label("Genre").select_option("Noir")
    expect(page.locator(".banner")).to_contain_text("Noir")
    page.get_by_label("Variety").fill("1")
    page.get_by_label("Years").select_option("1990s")
    expect(page.locator("#rows")).to_contain_text("No unseen title passes")
    page.get_by_label("Search titles").fill("onerror")
    expect(page.locator(".results .card h3")).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_operator_retrains_and_rolls_back(page, address):
    page.goto(f"{address}?user=3")
    page.locator(".banner").get_by_role("button", name="Like").click()
    expect(page.locator("#toast")).to_contain_text("You liked")
    page.get_by_role("link", name="Operator").click()
    expect(page.locator(".operator")).to_contain_text("None found.")
    before = page.locator("#version").inner_text()
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#version")).not_to_have_text(before, timeout=90_000)
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#version")).to_have_text(before)


def test_it_asks_for_the_key_works_with_bare_ids_and_says_when_the_service_is_gone(page, tmp_path):
    matinee.train(worlds.clubs().drop("rating", "timestamp"), "ease").save(tmp_path)
    with serving(tmp_path, MATINEE_API_KEY="sesame") as (process, client):
        page.goto(f"{client.base_url}?user=3")
        page.get_by_role("textbox", name="API key").fill("sesame")
        page.keyboard.press("Enter")
        assert top_genre(page) == 3
        process.kill()
    page.get_by_label("Variety").fill("1")
    expect(page.locator("#rows")).to_contain_text("The service cannot be reached.")
    page.faults[:] = [fault for fault in page.faults if "Failed to load resource" not in str(fault)]


def test_the_report_keeps_markup_as_text(page, data, tmp_path):
    matinee.evaluate(data, {MARKUP: "ease"}).report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
