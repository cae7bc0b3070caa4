"""The dashboard, in headless Chromium."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from reame import Engine
from tests.support.hosted import hosting
from tests.support.server import PATIENCE
from tests.support.tasks import texts, tickets

RULES = "Answer briefly and politely. " * 8
MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b> & é'


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "these tests need Chromium on the PATH"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
        with playwright.chromium.launch(executable_path=path, args=offline) as browser:
            yield browser


@pytest.fixture
def dashboard(browser, tiny_model):
    @contextmanager
    def opened(**settings):
        with (
            Engine(tiny_model("llama"), threads=1) as engine,
            hosting(engine, **settings) as server,
            browser.new_page() as page,
        ):
            urls, errors = [], []
            page.on("request", lambda request: urls.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
            page.goto(server.url)
            yield page, server, engine
        assert errors == []
        assert all(url.startswith(f"{server.url}/") for url in urls)

    return opened


def test_it_plots_each_request_and_splits_their_tokens(dashboard):
    with dashboard() as (page, server, _):
        expect(page.locator("#idle")).to_be_visible()
        replies = [server.chat(RULES + question, max_tokens=40) for question in ("One?", "Two?", "Two?")]
        expect(page.locator("#plot rect")).to_have_count(3)

        first, second = (reply.timings for reply in replies[:2])
        restored = second["cache_n"] + replies[2].usage.total_tokens
        drafted = first["draft_n_accepted"] + second["draft_n_accepted"]
        computed = first["prompt_n"] + second["prompt_n"] + 80 - drafted
        expect(page.locator("#legend li")).to_have_text(
            [
                re.compile(f"^{text}")
                for text in (f"{computed} computed", f"{restored} restored", f"{drafted} drafted")
            ]
        )
        heights = [float(bar.get_attribute("height")) for bar in page.locator("#plot rect").all()]
        seconds = [timings["prompt_ms"] + timings["predicted_ms"] for timings in (first, second)]
        shares = [each / max(seconds) for each in seconds]  # No bar is lower than a pixel.
        assert [each / max(heights) for each in heights[:2]] == pytest.approx(shares, rel=0.05, abs=0.02)
        assert heights[2] == 1
        expect(page.locator("#ram")).to_have_text(re.compile(r"^(?!0\.0)[\d.]+ MiB"))
        assert server.http.get("/v1/activity").json()["saved_seconds"] > 0


def test_a_prompt_is_answered_and_the_model_s_text_stays_text(dashboard):
    with dashboard() as (page, server, _):
        literal = MARKUP.replace('"', '\\"')
        # The grammar makes the model write markup.
        page.route(
            "**/chat/completions",
            lambda route: route.continue_(
                post_data=route.request.post_data_json | {"grammar": f'root ::= "{literal}"'}
            ),
        )
        page.get_by_label("Try a prompt").fill("Hello")
        page.get_by_role("button", name="Send").click()

        expect(page.locator("#timing")).to_contain_text("Restored: 0 of")
        expect(page.locator("#answer")).to_have_text(MARKUP)
        expect(page.locator("#answer *")).to_have_count(0)
        expect(page.locator("#requests")).to_have_text("1")
        assert "default-src 'none'" in server.http.get("/").headers["Content-Security-Policy"]


def test_a_refusal_is_shown(dashboard):
    with dashboard() as (page, _, _):
        page.get_by_label("Try a prompt").fill("long " * 400)
        page.keyboard.press("Control+Enter")

        expect(page.locator("#answer.failed")).to_contain_text("1024")
        expect(page.get_by_role("button", name="Send")).to_be_enabled()


def test_it_asks_for_a_key_and_shows_a_tenant_its_own_work_alone(dashboard, tmp_path):
    (keys := tmp_path / "keys.ini").write_text("[sales]\nkey = sales-key\n")
    with dashboard(api_key="admin-key", key_file=keys) as (page, server, engine):
        server.chat("One")
        server.chat("Two")
        engine.complete("Three", max_tokens=1, tenant="sales")

        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
        expect(page.locator("#board")).to_be_hidden()
        page.get_by_label("API key").fill("sales-key")
        page.keyboard.press("Enter")

        expect(page.locator("#requests")).to_have_text("1")
        expect(page.locator("#disk")).to_be_hidden()
        assert server.http.get("/v1/activity").json()["requests"] == 2


def test_it_lists_tasks_and_their_fields_names_stay_text(dashboard):
    with dashboard() as (page, _, engine):
        expect(page.locator("#idle")).to_be_visible()
        expect(page.locator("#tasks")).to_be_hidden()
        task = engine.tasks.open("mail")
        for examples in (tickets(18), tickets(12, seed=2)):
            task.teach([(text, {MARKUP: values["topic"]}) for text, values in examples])
            sure = sum(answer.sure for answer in task.map(texts(4)))

        row = page.locator("#task-rows tr")
        expect(row.locator(".trend rect")).to_have_count(2)
        accuracy = task.report().fields[MARKUP].accuracy
        expect(row.locator("> *")).to_contain_text(
            ["mail", "30", f"{MARKUP}: {accuracy:.0%}", f"{sure / 4:.0%} of 4"]
        )
        expect(row.locator("img, b")).to_have_count(0)
