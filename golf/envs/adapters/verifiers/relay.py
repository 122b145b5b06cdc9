"""Stands in for the model's endpoint, on loopback. verifiers runs its episode, and each request becomes a turn.

Of a request, only what is new goes on to the sampler, which continues the episode's tokens. So verifiers always sees
the task's own prompt, even when the model is given a refinement prompt.
"""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import verifiers.v1 as vf
from aiohttp import web
from verifiers.v1.clients.client import SESSION_ID_HEADER
from verifiers.v1.dialects.chat import ChatDialect
from verifiers.v1.interception.server import MAX_REQUEST_BODY

from golf.core.concurrency import cancel_all
from golf.core.reasoning import split_reply
from golf.core.tool_calls import MalformedCall
from golf.core.types import Message, RewardPart
from golf.data.cells import text_of
from golf.envs.adapters.base import AdaptedEnv
from golf.envs.adapters.verifiers import TASK_DATA
from golf.envs.adapters.verifiers.harness import wire_prompt
from golf.envs.adapters.verifiers.rewards import rewards_of
from golf.envs.episodes import EnvironmentFailed, Turn
from golf.envs.sessions import AskModel, Row

_CHARACTERS_PER_TOKEN = 4


@dataclass
class _Request:
    body: dict[str, Any]
    trace_id: str
    completion: "asyncio.Future[dict[str, Any] | None]" = field(default_factory=asyncio.Future)


class Relay:
    def __init__(self, adapter: AdaptedEnv, env: Any) -> None:
        self._adapter, self._env = adapter, env
        self._episodes: dict[str, asyncio.Queue[_Request | None]] = {}  # by the model name that each was given
        self.url = ""
        self.tools: list[dict[str, Any]] = []  # as the first request offered them

    async def play(self, row: Row, ask: AskModel) -> list[RewardPart]:
        kind = type(self._env.taskset).task_type()
        task = kind(kind.data_type().model_validate(row[TASK_DATA]), self._env.config.taskset.task)
        name, traces = f"golf-{secrets.token_hex(16)}", list[Any]()
        requests = self._episodes[name] = asyncio.Queue()
        context = vf.ModelContext(name, vf.EvalClientConfig(base_url=self.url, api_key_var="GOLF_NO_KEY"))
        running = asyncio.create_task(self._env.run_episode(task, context, on_trace=traces.append))
        running.add_done_callback(lambda _: requests.put_nowait(None))
        previous: _Request | None = None
        try:
            while request := await requests.get():
                try:
                    if turn := await ask(self._news(request, previous)):
                        request.completion.set_result(self._completion(turn, request))
                    else:  # Stopped like this, the episode is still scored.
                        next(trace for trace in traces if trace.id == request.trace_id).stop("max_turns")
                finally:
                    request.completion.cancel()
                previous = request
            return rewards_of(self._env, task, await running, previous.trace_id if previous else "")
        finally:
            del self._episodes[name]
            await cancel_all([running])
            while not requests.empty():
                if request := requests.get_nowait():
                    request.completion.cancel()

    async def answer(self, http_request: Any) -> Any:
        request = _Request(await http_request.json(), http_request.headers.get(SESSION_ID_HEADER, ""))
        if requests := self._episodes.get(request.body.get("model", "")):
            requests.put_nowait(request)
            await asyncio.wait([request.completion])
        if not requests or request.completion.cancelled():
            return web.json_response({"error": {"message": "The episode is over."}}, status=400)
        completion = request.completion.result()
        if request.body.get("stream"):
            return web.Response(
                body=b"".join(ChatDialect().stream_events(completion)), content_type="text/event-stream"
            )
        return web.json_response(completion)

    def _news(self, request: _Request, previous: _Request | None) -> list[Message]:
        """Returns what the request has beyond the last one and the model's answer to that."""
        messages = _plain(request.body["messages"])
        if previous is None:
            tools = [tool["function"] for tool in request.body.get("tools") or ()]
            if self._adapter.tools and tools != self._adapter.tools:
                raise EnvironmentFailed("offered other tools than in its first task, and GOLF needs them to be alike.")
            self.tools = tools
            return messages
        known = _plain(previous.body["messages"])
        earlier, news = messages[: len(known)], messages[len(known) + 1 :]
        if request.trace_id != previous.trace_id or _heard(earlier) != _heard(known) or not news:
            raise EnvironmentFailed("rewrote or restarted the conversation, and GOLF needs one that only grows.")
        return [
            self._adapter.result_message(one["tool_call_id"], one["content"]) if one["role"] == "tool" else one
            for one in news
        ]

    def _completion(self, turn: Turn, request: _Request) -> dict[str, Any]:
        reply = split_reply(turn.message["content"])
        try:
            calls = self._adapter.calls_in(turn.message)
        except MalformedCall:
            calls = []  # It stays text, as an inference server would leave it.
        message: Message = {"role": "assistant", "content": reply.answer}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        for call in calls:
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
            message.setdefault("tool_calls", []).append({"id": call["id"], "type": "function", "function": function})
        # Rewards and limits may read the counts, which for an endpoint can only be estimated.
        read = turn.tokens_read or len(str(request.body["messages"])) // _CHARACTERS_PER_TOKEN
        written = turn.tokens_written or len(turn.message["content"]) // _CHARACTERS_PER_TOKEN + 1
        reason = "length" if turn.truncated else "tool_calls" if calls else "stop"
        return {
            "id": secrets.token_hex(8),
            "object": "chat.completion",
            "created": 0,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }


@asynccontextmanager
async def relaying(adapter: AdaptedEnv, env: Any) -> AsyncIterator[Relay]:
    """Starts the relay, and all that the environment's episodes share."""
    relay = Relay(adapter, env)
    application = web.Application(client_max_size=MAX_REQUEST_BODY)
    application.router.add_post("/v1/chat/completions", relay.answer)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        relay.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        async with env.serving():
            yield relay
    finally:
        await runner.cleanup()
        await asyncio.sleep(0.2)  # verifiers kills a cancelled harness without waiting, and this loop must reap it.


def stated_opening(data: Any) -> list[Message]:
    """Returns the opening that a task's data states, which its environment need not keep to."""
    return _plain(wire_prompt(data))


def _plain(messages: Sequence[Message]) -> list[Message]:
    return [
        {key: message[key] for key in ("role", "tool_call_id", "tool_calls") if message.get(key)}
        | {"content": text_of(message.get("content") or "", "A message")}
        for message in messages
    ]


def _heard(messages: Sequence[Message]) -> list[Any]:
    """Leaves out the model's own words, which harnesses spell in several ways."""
    return [message["role"] == "assistant" or message for message in messages]
