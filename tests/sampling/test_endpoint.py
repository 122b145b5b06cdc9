import asyncio
import logging
import subprocess
import sys
import threading
import traceback

import pytest

from golf.core.errors import UserError
from golf.core.types import Sampling, StopReason
from golf.sampling.connection import EndpointDown, RequestFailed
from golf.sampling.endpoint import EndpointSampler
from golf.sampling.store import ReplyCache
from tests.tasks.chat.server import DROP, HANG, KEY, TRICKLE, Raw, completion


def ask(prompt="hello", n=1, sampling=None, model="m", retries=0, cache_dir=None, **options):
    async def run():
        sampler = EndpointSampler(model, retries=retries, cache=cache_dir and ReplyCache(cache_dir, True), **options)
        try:
            return await sampler.sample([{"role": "user", "content": prompt}], n, sampling or Sampling(16))
        finally:
            await sampler.close()

    return asyncio.run(run())


def in_turn(*replies):
    remaining = iter(replies)
    return lambda prompt: next(remaining)


def test_each_sample_is_a_request_with_its_own_seed(server):
    server.reply = lambda prompt: completion("cut", "length")
    samples = ask(n=3, sampling=Sampling(16, top_p=0.9, top_k=5), model=None)
    assert [(sample.text, sample.stop) for sample in samples] == [("cut", StopReason.LENGTH)] * 3
    assert len({request["seed"] for request in server.requests}) == 3
    assert {"model": "only-model", "max_tokens": 16, "top_p": 0.9, "top_k": 5}.items() <= server.requests[0].items()
    assert set(server.keys) == {f"Bearer {KEY}"}


def test_a_server_may_need_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ask()[0].text == "OK"


def test_nothing_is_called_without_an_address_or_a_key():
    with pytest.raises(UserError, match=r"OPENAI_BASE_URL.*OPENAI_API_KEY"):
        EndpointSampler("m")


@pytest.mark.parametrize("url", ["127.0.0.1:8000/v1", "http://", "http://127.0.0.1:port/v1"])
def test_a_malformed_address_is_named(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(UserError, match="not a web address"):
        EndpointSampler("m")


def test_the_newer_length_parameter_is_used_when_asked_for(server):
    server.reply = in_turn(Raw(400, {"error": {"code": "unsupported_parameter", "param": "max_tokens"}}), "a", "b")
    assert len(ask(n=2, concurrency=1)) == 2
    assert [request.get("max_completion_tokens") for request in server.requests] == [None, 16, 16]


def test_retry_after_is_honoured(server):
    server.reply = in_turn(Raw(429, headers={"Retry-After": "1"}), "at last")
    assert ask(retries=1)[0].text == "at last"
    assert server.arrivals[1] - server.arrivals[0] >= 1  # The client's own first pause is half of that.


@pytest.mark.parametrize("fault", [Raw(500), DROP, HANG], ids=["500", "drop", "hang"])
def test_a_passing_fault_is_retried(server, fault):
    server.reply = in_turn(fault, "at last")
    assert ask(retries=1, timeout=2)[0].text == "at last"


FAULTS = {
    "400": Raw(400, {"error": {"message": "too long"}}),
    "500": Raw(500),
    "html": Raw(200, "<html>"),
    "no choices": Raw(200, {"choices": []}),
    "wrong type": completion(["text"]),
    "drop": DROP,
}


@pytest.mark.parametrize("fault", [*FAULTS.values(), HANG, TRICKLE], ids=[*FAULTS, "hang", "trickle"])
def test_one_bad_request_is_not_an_outage(server, fault):
    server.reply = lambda prompt: fault if prompt == "hello" else "OK"
    with pytest.raises(RequestFailed) as caught:
        ask(timeout=2)
    assert not isinstance(caught.value, EndpointDown)


@pytest.mark.parametrize("fault", [*FAULTS.values(), Raw(401), Raw(404)], ids=[*FAULTS, "401", "404"])
def test_an_outage_is_found_once_for_the_whole_queue(server, fault):
    server.reply = lambda prompt: fault
    with pytest.raises(EndpointDown):
        ask(n=20, concurrency=2)
    assert len(server.requests) <= 3


def test_a_closed_port_is_an_outage(server):
    server.stop()
    with pytest.raises(EndpointDown, match="cannot be reached"):
        ask()


def test_concurrency_is_reached_and_never_passed(server):
    together, active, counts = threading.Barrier(3, timeout=30), [], []

    def reply(prompt):
        active.append(prompt)
        together.wait()
        counts.append(len(active))
        together.wait()
        active.pop()
        return "OK"

    server.reply = reply
    assert len(ask(n=12, concurrency=3)) == 12
    assert max(counts) == 3


READER = """
import asyncio, sys
from golf.sampling.endpoint import EndpointSampler, Sampling
from golf.sampling.store import ReplyCache
sampler = EndpointSampler("m", cache=ReplyCache(sys.argv[1], True))
print(asyncio.run(sampler.sample([{"role": "user", "content": "hello"}], 1, Sampling(16)))[0].text)
"""


def test_another_process_reads_the_cache(server, tmp_path):
    server.reply = in_turn("first")
    ask(cache_dir=str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", READER, tmp_path], text=True) == "first\n"
    assert len(server.requests) == 1


def test_the_cache_tells_requests_apart_and_survives_damage(server, tmp_path):
    for change in ({}, {}, {"prompt": "other"}, {"model": "other"}, {"sampling": Sampling(16, seed=1)}):
        ask(cache_dir=str(tmp_path), **change)
    assert len(server.requests) == 4
    for path in tmp_path.rglob("*.json"):
        path.write_text('{"text": ')
    assert ask(cache_dir=str(tmp_path))[0].text == "OK"


def test_a_cache_that_cannot_be_written_only_warns(server, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert len(ask(n=2, cache_dir=str(tmp_path / "file"))) == 2
    assert "not being cached" in caplog.text


@pytest.mark.parametrize("status", [400, 401, 403, 500])
def test_an_echoed_key_reaches_no_error_or_log(server, status, caplog):
    caplog.set_level(logging.DEBUG)
    server.reply = lambda prompt: Raw(status, {"error": {"message": "x" * 290 + KEY}})
    with pytest.raises(EndpointDown) as caught:
        ask()
    assert KEY[:7] not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_an_echoed_key_reaches_no_sample_or_cache_file(server, tmp_path):
    server.reply = lambda prompt: f"Your key is {KEY}."
    assert ask(cache_dir=str(tmp_path))[0].text == "Your key is [key]."
    (entry,) = tmp_path.rglob("*.json")
    assert KEY not in entry.read_text()
