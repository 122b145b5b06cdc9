"""The routes of `golf serve`, and the guards in front of them."""

import hmac
import time
from collections.abc import AsyncIterator
from importlib.resources import files
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from golf.core.errors import UserError
from golf.logs.exchanges import MAX_CHARACTERS
from golf.logs.ratings import read_rating
from golf.serving.completions import ChatRequest, Completion
from golf.serving.journal import Journal
from golf.serving.models import ModelInService

MAX_BODY_BYTES = 4 * 2**20
MAX_REQUESTS = 512  # that are being answered, or wait for it
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_ASSETS = {
    "/": ("chat.html", "text/html"),
    "/chat.js": ("chat.js", "text/javascript"),
    "/chat.css": ("chat.css", "text/css"),
}
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}

Body = TypeVar("Body", bound=BaseModel)


class Feedback(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: str = Field(max_length=200)
    rating: StrictBool | float | str | None = None
    comment: str | None = Field(None, max_length=MAX_CHARACTERS)
    correction: str | None = Field(None, max_length=MAX_CHARACTERS)


def make_app(models: ModelInService, journal: Journal | None, key: str, context: int, host: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def admit(request: Request) -> None:
        """Without a key, a page from another site could still reach loopback through a name of its own."""
        if not key and request.url.hostname not in (*_LOOPBACK_NAMES, host):
            raise HTTPException(403, "this server answers only to the names of loopback.")
        if key and not hmac.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {key}".encode()):
            raise HTTPException(401, "the key is missing or wrong.")

    def keep(reply_id: str, **fields: Any) -> None:
        if journal:
            journal.add_reply(reply_id, **fields)

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        admit(request)
        asked = await _read(request, ChatRequest)
        if (loaded := models.loaded).users >= MAX_REQUESTS:
            raise HTTPException(429, "too many requests are waiting.", {"Retry-After": "1"})
        completion = Completion(asked, loaded, min(context, loaded.sampler.context_length or context), keep)

        async def events() -> AsyncIterator[str]:
            async with models.using(loaded):
                async for event in completion.chunks():
                    yield event

        if asked.stream:
            return StreamingResponse(events(), media_type="text/event-stream")
        async with models.using(loaded):
            return JSONResponse(await completion.whole())

    @app.post("/v1/feedback")
    async def feedback(request: Request) -> dict[str, Any]:
        admit(request)
        given = (await _read(request, Feedback)).model_dump(exclude_none=True)
        if not journal:
            raise HTTPException(409, "this server keeps no feedback. Start it with --log FILE or --service FOLDER.")
        if (reply_id := given.pop("id")) not in journal:
            raise HTTPException(404, "no finished reply has this id.")
        if not given or ("rating" in given and read_rating(given["rating"]) is None):
            raise HTTPException(400, "give a `comment`, a `correction`, or a `rating`: up, down or a number.")
        await journal.add_feedback(reply_id, **given, time=int(time.time()))
        return {"id": reply_id, "object": "feedback", "stored": True}

    @app.get("/v1/models")
    async def listing(request: Request) -> dict[str, Any]:
        admit(request)
        return {
            "object": "list",
            "data": [{"id": models.loaded.name, "object": "model", "created": 0, "owned_by": "golf"}],
        }

    async def asset(request: Request) -> Response:
        name, kind = _ASSETS[request.url.path]
        return Response(files(__package__).joinpath(name).read_bytes(), media_type=kind, headers=_PAGE_HEADERS)

    async def as_openai_error(_: Request, error: Exception) -> Response:
        status = 400 if isinstance(error, UserError) else getattr(error, "status_code", 507)
        message = getattr(error, "detail", None) or getattr(error, "strerror", None) or str(error)
        body = {
            "message": message.encode(errors="replace").decode(),
            "type": "invalid_request_error" if status < 500 else "server_error",
        }
        return JSONResponse({"error": body}, status, getattr(error, "headers", None))

    for path in _ASSETS:
        app.get(path)(asset)
    for kind in (AnyHTTPException, UserError, OSError):
        app.add_exception_handler(kind, as_openai_error)
    return app


async def _read(request: Request, kind: type[Body]) -> Body:
    """A form on another site cannot send JSON's content type."""
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "send JSON, with the content type application/json.")
    body = bytearray()
    async for part in request.stream():
        if len(body := body + part) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a request may have {MAX_BODY_BYTES:,} bytes.")
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        reason = "this server does not support it" if first["type"] == "extra_forbidden" else first["msg"]
        raise HTTPException(400, f"{'.'.join(map(str, first['loc'][:3]))[:100] or 'the body'}: {reason}.") from None
