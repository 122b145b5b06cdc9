"""A `Sampler` on an endpoint, by default the one that OPENAI_BASE_URL and OPENAI_API_KEY name."""

import asyncio
import copy
import json
import re
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from golf.core.concurrency import finish_all
from golf.core.errors import UserError
from golf.core.types import ANNOTATIONS, Message, Sample, Sampling, StopReason, annotation_of
from golf.sampling.connection import Address, Connection, EndpointDown, Refused, RequestFailed
from golf.sampling.retrying import PATIENCE
from golf.sampling.settings import OPTIONAL_PARAMETERS, REASONING_TOKENS, RequestSettings
from golf.sampling.store import ReplyCache, digest

START_CHECK = "Reply with the word READY."
_START_CHECK_TOKENS = 16
_PROBE = [{"role": "user", "content": "Reply with the word OK."}]
_PROBE_TOKENS = 2048
_LISTING_SECONDS = 5.0


class EndpointSampler:
    """Samples through the chat route, so it gets no tokens. It belongs to one event loop and does not pickle.

    `omit` names parameters that are never sent. Messages name a setting with `prefix` before it, if there is one.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        address: Address | None = None,
        concurrency: int = 64,
        timeout: float = 120.0,
        retries: int = 4,
        patience: float = PATIENCE,
        omit: Collection[str] = (),
        cache: ReplyCache | None = None,
        extra_body: Mapping[str, Any] | None = None,
        prefix: str = "",
    ) -> None:
        self._model, self._omit, self._prefix = model, omit, prefix
        self.connection = Connection(address or Address.from_environment(), timeout, retries, patience, prefix)
        self._cache, self._extra_body = cache, dict(extra_body or {})
        self._least_tokens = 0  # that replies have turned out to need
        self._slots = asyncio.Semaphore(concurrency)
        self._listing = asyncio.Lock()
        self._probing = asyncio.Lock()
        self._in_flight: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._replies = 0
        self._outage = (float("-inf"), "")  # when the last one was found, and its cause

    @classmethod
    def configured(
        cls, model: str | None, settings: RequestSettings, address: Address | None = None, cached: bool = True
    ) -> "EndpointSampler":
        extra = {"reasoning_effort": settings.reasoning_effort, "chat_template_kwargs": settings.chat_template_kwargs}
        return cls(
            model or None,
            address=address,
            **{name: getattr(settings, name) for name in ("concurrency", "timeout", "retries", "patience", "omit")},
            cache=ReplyCache(settings.cache_dir, settings.reuse) if cached and settings.cache_dir else None,
            extra_body={name: value for name, value in extra.items() if value},
            prefix=f"{settings.section}.",
        )

    async def check(self, sampling: Sampling) -> None:
        """Sends one tiny request with these parameters. Raises EndpointDown, with the server's reason, if it fails."""
        model, messages = await self.model(), [{"role": "user", "content": START_CHECK}]
        request = self._request(model, messages, replace(sampling, max_tokens=_START_CHECK_TOKENS), 0)
        try:
            await self.connection.complete(request)
        except RequestFailed as error:
            raise EndpointDown(f"{error}{self._how_to_omit(error) or await self._other_models(error)}") from None

    async def model(self) -> str:
        """Returns the model that was named, or else the only one that the endpoint lists."""
        queued = monotonic()
        async with self._listing:
            if self._model is None:
                self._raise_if_down(queued)
                try:
                    listed = await self.connection.models()
                except RequestFailed as error:
                    raise self._down(f"no model is named, and cannot list the models: {error}") from None
                if len(listed) != 1:
                    raise UserError(f"{self.connection.name} lists {len(listed)} models ({_few(listed)}), so name one.")
                self._model = listed[0]
            return self._model

    async def sample(
        self,
        messages: Sequence[Message],
        n: int,
        sampling: Sampling,
        *,
        usable: Callable[[Sample], bool] = lambda sample: bool(sample.text),
    ) -> list[Sample]:
        """Returns `n` answers, caching whole `usable` ones. Raises RequestFailed, or EndpointDown after an outage."""
        model = await self.model()
        # A request for each sample, because many servers ignore or refuse `n`.
        requests = (self._request(model, messages, sampling, index) for index in range(n))
        samples = await finish_all(self._cached(request, usable) for request in requests)
        return [_up_to_stop(sample, sampling.stop) for sample in samples]

    async def whole_reply(
        self, messages: Sequence[Message], sampling: Sampling, usable: Callable[[Sample], bool], may_grow: bool
    ) -> Sample:
        """Returns one reply. With `may_grow`, one that was cut off is asked for again with room to reason."""
        sampling = replace(sampling, max_tokens=max(sampling.max_tokens, self._least_tokens))
        (reply,) = await self.sample(messages, 1, sampling, usable=usable)
        has_more = may_grow and sampling.max_tokens < REASONING_TOKENS and "max_tokens" not in self._omit
        if has_more and reply.stop is StopReason.LENGTH:
            try:
                (reply,) = await self.sample(messages, 1, replace(sampling, max_tokens=REASONING_TOKENS), usable=usable)
            except Refused as error:
                remedy = f"set {self._prefix}max_tokens to the most that it takes"
                raise Refused(f"its reply was cut off, and with more tokens {error}; {remedy}") from None
            self._least_tokens = self._least_tokens if reply.truncated else REASONING_TOKENS
        return reply

    async def close(self) -> None:
        await self.connection.close()

    async def _cached(self, request: dict[str, Any], usable: Callable[[Sample], bool]) -> Sample:
        if self._cache is None:
            return await self._ask(request)
        key = ["?".join(filter(None, [self.connection.url, self.connection.query])), request]
        # Equal requests wait for each other, so that all but the first find the reply in the cache.
        async with self._in_flight.setdefault(digest(key), asyncio.Lock()):
            sample = await asyncio.to_thread(self._cache.get, key)
            if sample is None or sample.truncated or not usable(sample):
                sample = await self._ask(request)
                if usable(sample) and not sample.truncated:
                    await asyncio.to_thread(self._cache.put, key, sample)
        return sample

    async def _ask(self, request: dict[str, Any]) -> Sample:
        queued = monotonic()
        # The slot is held through retries and the probe, which slows us down when the server is struggling.
        async with self._slots:
            self._raise_if_down(queued)
            try:
                reply = await self.connection.complete(request)
            except EndpointDown as error:
                raise self._down(str(error)) from None
            except RequestFailed:
                await self._probe(request, queued)
                raise
        self._replies += 1
        return reply

    async def _probe(self, failed: dict[str, Any], queued: float) -> None:
        """Tells a bad request from an outage: the endpoint is down if a trivial request fails as well."""
        replies = self._replies
        trivial = {key: failed[key] for key in failed if key != "tools"} | {"messages": _PROBE}
        if "max_tokens" in trivial:
            trivial["max_tokens"] = min(trivial["max_tokens"], _PROBE_TOKENS)
        async with self._probing:
            self._raise_if_down(queued)
            if self._replies > replies:
                return
            try:
                await self.connection.complete(trivial)
                self._replies += 1
            except RequestFailed as error:
                if self._replies == replies:
                    raise self._down(f"{error}{self._how_to_omit(error)}") from None

    def _request(self, model: str, messages: Sequence[Message], sampling: Sampling, index: int) -> dict[str, Any]:
        """Leaves out what has no effect, because strict servers refuse parameters that they do not know."""
        request: dict[str, Any] = {
            "model": model,
            "messages": [_as_sent(message) for message in messages],
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
        }
        if tools := annotation_of(messages, "tools"):
            request["tools"] = tools
        opened = {}
        if prefill := annotation_of(messages, "prefill"):  # as vLLM and SGLang take it
            request["messages"].append({"role": "assistant", "content": prefill})
            opened = {"continue_final_message": True, "add_generation_prompt": False}
        if sampling.temperature > 0:
            request["seed"] = (zlib.crc32(str(sampling.seed).encode()) + index) % 2**31
        if sampling.top_p < 1:
            request["top_p"] = sampling.top_p
        top_k = {"top_k": sampling.top_k} if sampling.top_k > 0 and "top_k" not in self._omit else {}
        if extra_body := self._extra_body | top_k | opened:
            request["extra_body"] = extra_body
        return {name: value for name, value in request.items() if name not in self._omit}

    def _down(self, reason: str) -> EndpointDown:
        """Remembers the outage, so that the requests in the queue do not each wait to find it."""
        self._outage = (monotonic(), reason)
        return EndpointDown(reason)

    def _raise_if_down(self, queued: float) -> None:
        """A request made after the outage was found goes out, since the endpoint may be back."""
        found, reason = self._outage
        if found >= queued:
            raise EndpointDown(reason)

    def _how_to_omit(self, error: RequestFailed) -> str:
        named = [name for name in OPTIONAL_PARAMETERS if re.search(rf"\b{name}\b", str(error))]
        if not (named and self._prefix):
            return ""
        names = ",".join(dict.fromkeys([*self._omit, *named]))
        setting = f"--omit {names}" if self._prefix == "--" else f"{self._prefix}omit=[{names}]"
        return f". To leave a parameter out, pass {setting}"

    async def _other_models(self, error: RequestFailed) -> str:
        """Names what the endpoint serves, if it has refused a request for a model that it does not list."""
        with suppress(RequestFailed, asyncio.TimeoutError):
            if type(error) in (RequestFailed, Refused):
                listed = await asyncio.wait_for(self.connection.models(retry=False), _LISTING_SECONDS)
                if listed and self._model not in listed:
                    return f". It lists {_few(listed)}, and not {self._model}"
        return ""


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")


def _up_to_stop(sample: Sample, stop_strings: Sequence[str]) -> Sample:
    """Cuts a sample after its answer's first stop string. The server would drop it without saying which it was."""
    start = max(sample.text.rfind(sample.answer), 0)
    ends = [at + len(string) for string in stop_strings if (at := sample.text.find(string, start)) >= 0]
    return Sample(sample.text[: min(ends)]) if ends else sample


def _as_sent(message: Message) -> Message:
    """Chat templates take a call's arguments as a mapping, and endpoints take them as JSON text."""
    sent = copy.deepcopy({key: value for key, value in message.items() if key not in ANNOTATIONS})
    for function in (call["function"] for call in sent.get("tool_calls", ())):
        if not isinstance(function["arguments"], str):
            function["arguments"] = json.dumps(function["arguments"])
    return sent
