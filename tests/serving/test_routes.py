"""`golf serve` with a real model, through the openai client and a real browser."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import openai
import pytest
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from golf.core.types import LoggedReply, Tone
from tests.feedback.conftest import plan  # noqa: F401
from tests.report.browser import DRIVER, start_browser
from tests.support.runs import golf, read_lines

ASKED = {"messages": [{"role": "user", "content": "say a"}]}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "log.jsonl"


@pytest.fixture(scope="module")
def served(serve, tiny_folder, log):
    return serve(tiny_folder, "--log", log, "--context=200", "--max-tokens=12", "--temperature=1")


@pytest.mark.parametrize("options", [{"seed": 2}, {"seed": 2, "max_tokens": 60}, {"seed": 2, "stop": ["is"]}])
def test_a_stream_is_the_whole_reply_in_pieces(served, options):
    whole = served.ask(**options)
    *chunks, last = served.ask(**options, stream=True, stream_options={"include_usage": True})
    assert whole.choices[0].message.content
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    assert (chunks[-1].choices[0].finish_reason, last.usage) == (whole.choices[0].finish_reason, whole.usage)
    assert len({chunk.id for chunk in chunks}) == 1


def test_the_log_is_private_and_trains_with_the_latest_feedback(served, log, plan):  # noqa: F811
    liked, corrected = served.ask("say b", seed=2), served.ask("say c", seed=2)
    for reply, said in [
        (liked, {"rating": "down"}),
        (liked, {"rating": "up"}),
        (corrected, {"correction": "c", "comment": "Nö\u2028"}),
    ]:
        assert served.post("feedback", json={"id": reply.id, **said}).json()["stored"]
    found = {one.messages[0]["content"]: one.logged for one in plan(log).train.problems}
    assert found["say b"] == LoggedReply(liked.choices[0].message.content, "", Tone.PRAISE)
    assert found["say c"] == LoggedReply(corrected.choices[0].message.content, "Nö", Tone.COMPLAINT, "c")
    assert log.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("route", "request_", "status", "cause"),
    [
        ("chat/completions", {"json": {"messages": []}}, 400, "messages"),
        ("chat/completions", {"json": {"messages": [{"role": "king", "content": "a"}]}}, 400, "king"),
        ("chat/completions", {"json": {"messages": [{"role": "user", "content": {"a": 1}}]}}, 400, "content"),
        ("chat/completions", {"json": ASKED | {"n": 3}}, 400, "n:"),
        ("chat/completions", {"json": ASKED | {"logit_bias": {}}}, 400, "does not support"),
        ("chat/completions", {"json": {"messages": [{"role": "user", "content": "a " * 300}]}}, 400, "context of 200"),
        ("chat/completions", {"json": {"messages": [{"role": "user", "content": "a" * 5_000_000}]}}, 413, "bytes"),
        ("chat/completions", {"content": "[" * 100_000, "headers": {"content-type": "application/json"}}, 400, "JSON"),
        ("chat/completions", {"data": {"messages": "a"}}, 415, "JSON"),
        ("chat/completions", {"json": ASKED, "headers": {"host": "elsewhere.test"}}, 403, "loopback"),
        ("feedback", {"json": {"id": "unknown", "rating": "up"}}, 404, "id"),
        ("feedback", {"json": {"id": "unknown", "comment": "a" * 300_000}}, 400, "comment"),
    ],
)
def test_a_bad_request_gets_its_cause_and_harms_nothing(served, log, route, request_, status, cause):
    before = log.read_bytes()
    reply = served.post(route, **request_)
    assert (reply.status_code, log.read_bytes()) == (status, before)
    assert cause in reply.json()["error"]["message"]


@pytest.mark.parametrize("said", [{}, {"rating": "lots"}])
def test_feedback_must_say_something(served, said):
    assert served.post("feedback", json={"id": served.ask().id, **said}).status_code == 400


def test_it_listens_elsewhere_only_with_a_key_and_takes_no_file_but_its_own(tiny_folder, served, log, tmp_path):
    assert "GOLF_API_KEY" in golf("serve", tiny_folder, "--host=0.0.0.0", status=2).stderr
    assert "another server" in golf("serve", tiny_folder, "--port=0", "--log", log, status=2).stderr
    (notes := tmp_path / "notes.txt").write_text("mine\n")
    assert "no log of golf serve" in golf("serve", tiny_folder, "--port=0", "--log", notes, status=2).stderr


def test_a_kill_under_50_clients_loses_no_acknowledged_feedback(serve, tiny_folder, tmp_path, plan):  # noqa: F811
    first, acknowledged, enough = serve(tiny_folder, "--log", log := tmp_path / "log.jsonl"), [], threading.Event()

    def talk(client):
        with suppress(openai.APIConnectionError):
            while True:
                reply = client.chat.completions.create(model="any", max_tokens=2, temperature=0, **ASKED)
                client.post("/feedback", cast_to=object, body={"id": reply.id, "correction": reply.id})
                acknowledged.append(reply.id)
                if len(acknowledged) >= 150:
                    enough.set()

    with ThreadPoolExecutor(50) as pool:
        talks = pool.map(talk, [first.client()] * 50)
        enough.wait(120)
        first.process.kill()
    assert len([*talks]) == 50 and len(acknowledged) >= 150
    first.process.wait()
    with log.open("a") as file:
        file.write('{"format_version": 1, "id": "half a li')

    second = serve(tiny_folder, "--log", log, GOLF_API_KEY="secret")
    with pytest.raises(openai.AuthenticationError):
        second.ask()
    second.client("secret").post("/feedback", cast_to=object, body={"id": acknowledged[0], "comment": "later"})
    logged = {one.logged.correction: one.logged.feedback for one in plan(log).train.problems}
    assert set(acknowledged) <= set(logged) and logged[acknowledged[0]] == "later"


def test_sigterm_frees_the_merged_copy_of_an_adapter(serve, tiny_folder, tmp_path):
    base = AutoModelForCausalLM.from_pretrained(tiny_folder)
    get_peft_model(base, LoraConfig(target_modules="all-linear")).save_pretrained(tmp_path / "adapter")
    served = serve(tmp_path / "adapter", TMPDIR=str(tmp_path))
    assert served.ask(max_tokens=2).choices and [*tmp_path.glob("golf-*")]
    served.process.terminate()
    served.process.wait(60)
    assert not [*tmp_path.glob("golf-*")]


@pytest.mark.skipif(not DRIVER, reason="needs Chromium and its driver")
def test_the_chat_page_sends_a_thumb_a_comment_and_an_edit_and_keeps_text_as_text(served, log):
    from selenium.webdriver.support.wait import WebDriverWait

    assert "default-src 'self'" in httpx.get(served.url).headers["content-security-policy"]
    with start_browser() as browser:

        def find(selector):
            return WebDriverWait(browser, 30, 0.05).until(lambda _: browser.find_element("css selector", selector))

        browser.get(served.url)
        find("#message").send_keys("say <img src=x> a\n")
        find(".down").click()
        find(".down[aria-pressed=true]")
        find("summary").click()
        find(".comment").send_keys("Zu lang.")
        find(".correction").clear()
        find(".correction").send_keys("<b>a</b>")
        find(".save").click()
        WebDriverWait(browser, 30, 0.05).until(lambda _: "correction" in read_lines(log)[-1])
        reply, thumb, edit = read_lines(log)[-3:]
        assert (find(".user").text, find(".assistant").text) == ("say <img src=x> a", reply["response"])
        assert (thumb["rating"], edit["comment"], edit["correction"]) == ("down", "Zu lang.", "<b>a</b>")
        assert [entry for entry in browser.get_log("browser") if entry["level"] != "DEBUG"] == []
