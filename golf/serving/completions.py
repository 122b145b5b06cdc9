"""OpenAI's chat completions: reading a request, and writing its reply whole or in chunks."""

import json
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from golf.core.errors import UserError
from golf.core.reasoning import MARKS
from golf.core.tool_calls import Call, MalformedCall, native_calls
from golf.core.types import DataRow, Sample
from golf.data.conversations import conversation_of
from golf.serving.models import Loaded
from golf.tasks.rows import character_limit, prompt_characters

_LONGEST_MARK = max(map(len, MARKS.values()))


class ChatRequest(BaseModel):
    """A parameter that would have no effect is refused, unless it has its neutral value."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    messages: list[dict[str, Any]] = Field(min_length=1, max_length=2000)
    model: str | None = None  # there is one, whatever its name
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=-1)
    seed: int | None = None
    stop: str | list[str] | None = None
    tools: list[dict[str, Any]] | None = None
    stream: bool | None = False
    stream_options: dict[Literal["include_usage"], bool] | None = None
    n: Literal[1] | None = 1
    tool_choice: Literal["auto"] | None = None
    frequency_penalty: float | None = Field(None, ge=0, le=0)
    presence_penalty: float | None = Field(None, ge=0, le=0)
    logprobs: Literal[False] | None = None
    user: str | None = None


class Completion:
    """One request, checked against its model. `keep` gets the reply before the client sees its end."""

    def __init__(self, request: ChatRequest, loaded: Loaded, context: int, keep: Callable[..., None]) -> None:
        self._request, self._loaded, self._keep = request, loaded, keep
        has_system = request.messages[0].get("role") in ("system", "developer")
        row = {
            "messages": request.messages,
            "tools": request.tools,
            "system": None if has_system else loaded.system_prompt,
        }
        self._messages = list(conversation_of(DataRow(row, "the request")).messages)
        fits = prompt_characters(self._messages) <= character_limit(context)
        self._prompt = loaded.sampler.chat.prompt_tokens(self._messages) if fits else []
        if not 0 < len(self._prompt) < context:
            raise UserError(f"the messages fill the context of {context} tokens. Shorten them.")
        self._stops = tuple(filter(None, [request.stop] if isinstance(request.stop, str) else request.stop or ()))
        if len(self._stops) > 16 or any(len(stop) > 200 for stop in self._stops):
            raise UserError("`stop` may hold 16 texts of 200 characters.")
        given = request.model_dump(include={"temperature", "top_p", "top_k"}, exclude_none=True)
        wanted = request.max_completion_tokens or request.max_tokens or loaded.defaults.max_tokens
        seed = secrets.randbits(31) if request.seed is None else request.seed
        room = min(wanted, context - len(self._prompt))
        self._sampling = replace(loaded.defaults, **given, max_tokens=room, seed=seed, stop=self._stops)
        self._head = {"id": f"chatcmpl-{secrets.token_hex(16)}", "created": int(time.time()), "model": loaded.name}

    async def whole(self) -> dict[str, Any]:
        (sample,) = await self._loaded.sampler.extend(self._prompt, 1, self._sampling)
        message, reason = self._finished(sample)
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return {**self._head, "object": "chat.completion", "choices": [choice], "usage": self._usage(sample)}

    async def chunks(self) -> AsyncIterator[str]:
        """Yields server-sent events. Text that may yet become a mark, a stop or a call is held back."""
        sent, sampler = {"content": "", "reasoning_content": ""}, self._loaded.sampler

        def news(texts: dict[str, Any]) -> dict[str, str]:
            grown = {key: text for key in sent if (text := texts.get(key)) and text.startswith(sent[key])}
            delta = {key: text[len(sent[key]) :] for key, text in grown.items() if text != sent[key]}
            sent.update(grown)
            return delta

        yield self._event({"role": "assistant", "content": ""})
        async with aclosing(sampler.stream(self._prompt, self._sampling)) as growing:
            async for tokens in growing:
                sample = sampler.chat.sample(tokens, [0.0] * len(tokens), self._stops, self._prompt)
                content = "" if self._request.tools else self._settled(sample.answer)
                if delta := news({"content": content, "reasoning_content": self._settled(sample.reasoning)}):
                    yield self._event(delta)
        message, reason = self._finished(sample)
        calls = [{"index": index, **call} for index, call in enumerate(message.get("tool_calls", ()))]
        yield self._event(news(message) | ({"tool_calls": calls} if calls else {}), reason)
        if (self._request.stream_options or {}).get("include_usage"):
            yield self._event(None, usage=self._usage(sample))
        yield "data: [DONE]\n\n"

    def _settled(self, text: str) -> str:
        text = text.rstrip("\ufffd")[: max(len(text) - max(map(len, self._stops), default=0), 0)]
        opened = [at for mark in "<[◁" if (at := text.find(mark, max(len(text) - _LONGEST_MARK, 0))) >= 0]
        return text[: min(opened, default=len(text))].strip()

    def _finished(self, sample: Sample) -> tuple[dict[str, Any], str]:
        text, calls = sample.answer, list[Call]()
        for stop in self._stops:
            text = text.partition(stop)[0]
        with suppress(MalformedCall):  # the client then gets the text
            text, calls = native_calls(text) if self._request.tools else (text, [])
        message: dict[str, Any] = {"role": "assistant", "content": text.strip()}
        message |= {"reasoning_content": sample.reasoning} if sample.reasoning else {}
        if calls:
            functions = ({"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls)
            message["tool_calls"] = [
                {"id": secrets.token_hex(5)[:9], "type": "function", "function": one} for one in functions
            ]
        reason = "tool_calls" if calls else "length" if sample.truncated else "stop"
        response = message if calls else message["content"]
        self._keep(
            self._head["id"],
            prompt=self._messages,
            response=response,
            model=self._loaded.name,
            time=self._head["created"],
            finish_reason=reason,
        )
        return message, reason

    def _usage(self, sample: Sample) -> dict[str, int]:
        read, written = len(self._prompt), len(sample.tokens)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _event(self, delta: dict[str, Any] | None, reason: str | None = None, **more: Any) -> str:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": reason}]
        return f"data: {json.dumps({**self._head, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n"
