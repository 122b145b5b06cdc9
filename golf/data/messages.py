"""Turns a message of OpenAI's, ShareGPT's or OpenTelemetry's layout into the one that chat templates take."""

import re
from collections.abc import Mapping
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import Message
from golf.data.cells import check_unicode, is_missing, structure_in, text_of

ROLES = ("system", "developer", "user", "assistant", "tool")
#: A false value under one of these keeps a turn out of the loss.
LOSS_FLAGS = ("weight", "loss", "train", "training")
_OTHER_ROLES = {
    "human": "user",
    **dict.fromkeys(("gpt", "ai", "model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "function", "function_response", "ipython"), "tool"),
}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")

# How ChatML, Llama 3, Gemma, Granite, gpt-oss, Phi and DeepSeek open a turn. One group holds its role.
_TURN_OPENS = re.compile(
    r"<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>|$)|<\|start_header_id\|>(\w+)<\|end_header_id\|>\n{0,2}"
    r"|<start_of_turn>(\w+)\n?|<\|start_of_role\|>(\w+)<\|end_of_role\|>"
    r"|<\|start\|>(\w+)(?:<\|channel\|>final)?(?:<\|message\|>|$)|<[|｜]((?i:system|user|assistant))[|｜]>\n?"
)
_TURN_CLOSES = re.compile(
    r"(?:<\|(?:im_end|eot_id|end_of_text|endoftext|end|return)\|>|<end_of_turn>|<｜end▁of▁sentence｜>|</s>)\s*$"
)
_TEXT_BEGINS = re.compile(r"\s*(?:<s>|<bos>|<\|begin_of_text\|>|<｜begin▁of▁sentence｜>)?")
# What templates add by themselves, and would add again.
_BOILERPLATE = re.compile(
    r"\ACutting Knowledge Date:.*\nToday Date:.*\n*|\AYou are ChatGPT,(?s:.*)# Valid channels.*"
    r"|\A# Instructions\n\n((?s:.*?))\n*\Z"
    r"|\A<think>\s*(?:</think>\s*|\Z)"
)


def read_message(item: Any, where: str) -> Message:
    """Keeps any key that it does not know, since a template may read it."""
    if not isinstance(item, Mapping):
        raise _malformed(item, where)
    # Parquet gives every message the keys of all the others, as nulls, and chat templates test for keys.
    message = {key: value for key, value in item.items() if value is not None}
    given = str(message.get("role") or message.pop("from", None)).strip().lower()
    content = message.get("content", message.pop("value", message.pop("parts", None)))
    calls = structure_in(message.pop("tool_calls", None) or message.pop("function_call", []))
    if given == "function_call":
        content, calls = "", structure_in(content)
    calls = [*calls] if isinstance(calls, list | tuple) else [calls]
    reasoning = [message.pop(key) for key in _REASONING_KEYS if key in message]
    if isinstance(content, list | tuple):
        content = text_of([part for part in content if not _moved(part, calls, reasoning, message)], where)
    content = message.pop("result", content)
    if not isinstance(content, str) and not (content is None and (calls or reasoning)):
        raise _malformed(item, where)
    if (role := _OTHER_ROLES.get(given, given)) not in ROLES:
        raise UserError(
            f"{where} has the role {shorten(repr(item.get('role', given)), 60)}. Use one of: {', '.join(ROLES)}."
        )
    message |= {"role": role, "content": content or ""}
    if calls:
        message["tool_calls"] = [_call(call, where) for call in calls]
    if thought := "\n".join(text for text in reasoning if isinstance(text, str) and text.strip()):
        message["reasoning_content"] = thought
    check_unicode(message["content"] + thought, where)
    return message


def read_tools(cell: Any, where: str) -> list[dict[str, Any]]:
    """Returns the schemas of a row's tools, each as OpenAI wraps it."""
    if is_missing(tools := structure_in(cell)):
        return []
    tools = [*map(structure_in, tools)] if isinstance(tools, list | tuple) else [tools]
    functions = [(tool.get("function") or tool) if isinstance(tool, Mapping) else None for tool in tools]
    if not all(isinstance(function, Mapping) and "name" in function for function in functions):
        raise UserError(
            f"{where} must be a list of function schemas, each with a name. Rename it if it is no such list."
        )
    return [{"type": "function", "function": _without_nulls(function)} for function in functions]


def untemplated(text: str) -> list[Message] | None:
    """Returns the messages of a prompt to which a chat template has been applied, or None for any other text."""
    begun = _TEXT_BEGINS.match(text)
    if not (begun and _TURN_OPENS.match(text, begun.end())):
        return None
    turns = list(_TURN_OPENS.finditer(text))
    ends = [*(turn.start() for turn in turns[1:]), len(text)]
    bodies = (
        _BOILERPLATE.sub(r"\1", without_closer(text[turn.end() : end])) for turn, end in zip(turns, ends, strict=True)
    )
    return [
        {"role": turn[turn.lastindex or 0], "content": body}
        for turn, body in zip(turns, bodies, strict=True)
        if body.strip()
    ]


def without_closer(text: str) -> str:
    return _TURN_CLOSES.sub("", text)


def _moved(part: Any, calls: list[Any], reasoning: list[Any], message: dict[str, Any]) -> bool:
    """Files a part that is a call, a result or reasoning where it belongs. Returns False for any other."""
    match part:
        case {"type": "tool_call" | "tool_use"}:
            calls.append(part)
        case {"type": "reasoning" | "thinking"}:
            reasoning += [part.get(key) for key in ("thinking", "content", "text")]
        case {"type": "tool_call_response"}:
            message |= {"result": str(part.get("result", part.get("response"))), "tool_call_id": part.get("id")}
        case _:
            return False
    return True


def _call(call: Any, where: str) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, Mapping) else {}
    given = (function[key] for key in ("arguments", "args", "input") if not is_missing(function.get(key)))
    if not isinstance(function.get("name"), str) or not isinstance(arguments := structure_in(next(given, {})), dict):
        raise UserError(f"{where} has a call without a name and an object of arguments: {shorten(repr(call), 80)}.")
    named = {"id": call["id"]} if call.get("id") else {}
    return {**named, "type": "function", "function": {"name": function["name"], "arguments": arguments}}


def _without_nulls(value: Any) -> Any:
    """Parquet fills each schema up with the parameters of all the others."""
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def _malformed(item: Any, where: str) -> UserError:
    return UserError(f'{where} must look like {{"role": "user", "content": "text"}}, not {shorten(repr(item), 60)}.')
