"""Reads single cells of a row: whether they are filled, and the text that they hold."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.data.decoding import json_or_literal

TEXT_ONLY = "GOLF reads text only, and the model would be asked without it."


def is_missing(value: Any) -> bool:
    """Tells an empty cell in any of its forms: null, blank text, or the NaN that pandas writes."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def structure_in(cell: Any) -> Any:
    """Decodes a list or an object that was saved as text. Anything else is returned as it is."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return json_or_literal(cell)
    return cell


def text_of(content: Any, where: str) -> Any:
    """Joins a message's content if it is a list of parts, with a line break between them, as vLLM does."""
    if not isinstance(content, list | tuple):
        return content
    texts: list[Any] = [
        next((part[key] for key in ("text", "content") if part.get(key) is not None), None)
        if isinstance(part, Mapping)
        else part
        for part in content
    ]
    for part, text in zip(content, texts, strict=True):
        kind = (part.get("type") or "text") if isinstance(part, Mapping) else "text"
        if not isinstance(text, str) or kind not in ("text", "input_text", "output_text"):
            raise UserError(f"{where} has the part {shorten(repr(part), 60)}. {TEXT_ONLY} Remove the row or the part.")
    return "\n".join(texts)


def check_unicode(text: str, where: str) -> None:
    """JSON can spell half of a Unicode pair, which no tokenizer or endpoint accepts."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"{where} holds half of a Unicode pair at character {error.start + 1}. Remove it.") from None
