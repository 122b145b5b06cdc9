"""The `openai` client, and the only code that uses the key. No reply or error that leaves here contains it."""

import json
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from golf.core.errors import UserError
from golf.core.types import Sample, StopReason
from golf.sampling.retrying import (
    PATIENCE,
    EndpointDown,
    Refused,
    RequestFailed,
    Retrier,
    TryAgain,
    Unreachable,
    retry_after,
)

__all__ = ["Address", "Connection", "EndpointDown", "Refused", "RequestFailed", "Unreachable"]

#: Where the completions that the present group has paid for are counted.
call_counts: ContextVar[Counter[str] | None] = ContextVar("call_counts", default=None)

_OPENAI_URL = "https://api.openai.com/v1"
_BUSY = (429, 502, 503, 529)  # 502 is a proxy whose server is restarting, and 529 is Anthropic's "overloaded"
_CONNECT_SECONDS = 30.0
_MAX_ERROR_CHARACTERS = 300
_OUT_OF_TOKENS = "output limit was reached"  # OpenAI's HTTP 400 for a reasoning model that was cut off
_STOPS = {"length": StopReason.LENGTH, "content_filter": StopReason.FILTERED}


@dataclass(frozen=True, repr=False)  # either part can hold a secret
class Address:
    url: str
    key: str

    @classmethod
    def from_environment(cls) -> "Address":
        return cls(os.environ.get("OPENAI_BASE_URL", ""), os.environ.get("OPENAI_API_KEY", ""))


class Connection:
    """Talks to one server. It retries lost connections, timeouts, 408, 409, 429 and 5xx, as `Retrier` describes."""

    def __init__(
        self, address: Address, timeout: float, retries: int, patience: float = PATIENCE, prefix: str = ""
    ) -> None:
        url, self._key = address.url.strip(), address.key.strip()
        if not url and not self._key:
            raise UserError(
                "No endpoint is set. Set OPENAI_BASE_URL to an OpenAI-compatible server, such as "
                "http://localhost:8000/v1, with OPENAI_API_KEY if it needs a key; or set only the key to use OpenAI."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError("OPENAI_API_KEY holds a character that no key has. Copy it again.")
        self.name = public_name(url)
        base, _, self.query = (url or _OPENAI_URL).partition("?")
        self.url = base.rstrip("/").removesuffix("/chat/completions")  # Azure's portal shows the whole route
        self._retrier = Retrier(self.name, timeout, retries, patience, prefix)

        import openai

        query = dict(parse_qsl(self.query, keep_blank_values=True))
        self._client = openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self._key or "none",  # The client insists on a key, even for a server that does not.
            default_query=query,
            default_headers={"api-key": self._key} if self._key and "api-version" in query else None,  # Azure's way
            timeout=openai.Timeout(None, connect=min(timeout, _CONNECT_SECONDS)),
            max_retries=0,
        )
        self._length_parameter = "max_tokens"

    async def models(self, retry: bool = True) -> list[str]:
        match await self._json(self._client.models.with_raw_response.list, retry):
            case {"data": list(entries)}:
                return [self._hide_key(str(e["id"])) for e in entries if isinstance(e, dict) and "id" in e]
        raise RequestFailed(f"{self.name} sent something that is not a list of models")

    async def complete(self, request: dict[str, Any]) -> Sample:
        """Returns a chat completion, with any function calls spelt out."""
        try:
            reply = await self._json(partial(self._create, **request))
        except Refused as error:
            if _OUT_OF_TOKENS not in str(error):
                raise
            reply = {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}
        if (counts := call_counts.get()) is not None:
            counts["endpoint_calls"] += 1
        match reply:
            case {"choices": [dict(choice), *_]} if (text := _text_of(choice)) is not None:
                stop = _STOPS.get(str(choice.get("finish_reason")), StopReason.FINISHED)
                stop = StopReason.FILTERED if (choice.get("message") or {}).get("refusal") else stop
                # JSON can carry half of a Unicode pair, which no tokenizer or file accepts.
                return Sample(self._hide_key(text).encode(errors="replace").decode(), stop)
        raise RequestFailed(f"{self.name} sent something that is not a chat completion: {self._quote(reply)}")

    async def post(self, url: str, body: dict[str, Any]) -> Any:
        """Returns the JSON reply of a route that the client does not know."""
        return await self._json(partial(self._client.post, url, body=body, cast_to=bytes))

    async def close(self) -> None:
        await self._client.close()

    async def _create(self, max_tokens: int | None = None, **request: Any) -> Any:
        """OpenAI's newer models refuse `max_tokens`, and many other servers know nothing else."""
        import openai

        create: Any = self._client.chat.completions.with_raw_response.create
        if max_tokens is None:
            return await create(**request)
        try:
            return await create(**request | {self._length_parameter: max_tokens})
        except openai.BadRequestError as error:
            if (error.code, error.param) != ("unsupported_parameter", "max_tokens"):
                raise
        self._length_parameter = "max_completion_tokens"
        return await create(**request, max_completion_tokens=max_tokens)

    async def _json(self, call: Callable[[], Awaitable[Any]], retry: bool = True) -> Any:
        return await (self._retrier.run(partial(self._send, call)) if retry else self._send(call))

    async def _send(self, call: Callable[[], Awaitable[Any]]) -> Any:
        import openai

        try:
            response = await call()
            reply = json.loads(response if isinstance(response, bytes) else response.content)
        except openai.APIConnectionError:
            raise Unreachable(f"{self.name} cannot be reached") from None
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.body, retry_after(error.response.headers)) from None
        except (openai.OpenAIError, UnicodeEncodeError) as error:
            raise RequestFailed(f"the request to {self.name} failed with {type(error).__name__}") from None
        except (ValueError, RecursionError):
            raise RequestFailed(f"{self.name} sent something that is not JSON") from None
        match reply:  # A gateway sends its status before the model has answered, and so can only put a failure here.
            case {"error": {"code": code} as body} if str(code).isdigit():
                raise self._failure(int(code), body)
            case {"choices": [{"finish_reason": "error" | "abort" as reason}, *_]}:
                raise TryAgain(f"{self.name} broke its reply off ({reason})")
        return reply

    def _failure(self, status: int, body: Any, pause: float = 0.0) -> RequestFailed:
        if status == 401:  # Its text is left out, because servers echo parts of the key, which `_hide_key` cannot find.
            return EndpointDown(f"{self.name} refused the key (HTTP 401)")
        message = f"{self.name} answered HTTP {status}: {self._quote(body or '')}".rstrip(":. ")
        if (
            isinstance(body, dict) and body.get("code") == "insufficient_quota"
        ):  # It comes as 429, but no wait mends it.
            return EndpointDown(message)
        if status in (408, 409, 429) or status >= 500:
            return TryAgain(message, status in _BUSY, pause)
        return Refused(message)

    def _quote(self, body: Any) -> str:
        text = str(body.get("message", body) if isinstance(body, dict) else body)
        return " ".join(self._hide_key(text, shortest=4).split())[:_MAX_ERROR_CHARACTERS]

    def _hide_key(self, text: str, shortest: int = 8) -> str:
        """A very short key is a placeholder, such as EMPTY, and replacing it would garble ordinary words."""
        return text.replace(self._key, "[key]") if len(self._key) >= shortest else text


def _text_of(choice: dict[str, Any]) -> str | None:
    """Returns what the model said, or None if `choice` is malformed. To say nothing is an answer, and a wrong one."""
    message = choice.get("message")
    if message is None and choice.get("finish_reason") and "text" not in choice:  # as after a content filter
        return ""
    if not isinstance(message, dict):
        return None
    match message.get("content"):
        case str() | None as content:
            text = content or ""
        case list(parts) if all(isinstance(part, dict) for part in parts):
            said = (part for part in parts if part.get("type", "text") in ("text", "output_text"))  # not `thinking`
            text = "".join(str(part.get("text") or "") for part in said)
        case _:
            return None
    calls = message.get("tool_calls")
    return "\n".join([text, *map(_spelt_out, calls)]).strip() if calls and isinstance(calls, list) else text


def _spelt_out(call: Any) -> str:
    """Writes a call as open models do, so that one reader serves both. Broken arguments stay broken."""
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return f'<tool_call>{{"name": {json.dumps(name)}, "arguments": {text or "{}"}}}</tool_call>'
    return f"<tool_call>{json.dumps(call)}</tool_call>"


def public_name(url: str) -> str:
    """Leaves out the parts of an address that can hold a secret."""
    url = url.strip() or _OPENAI_URL
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    except ValueError:
        pass
    raise UserError("OPENAI_BASE_URL is not a web address. Write it like http://localhost:8000/v1.")
