"""Reads the results of the calls in an episode, and writes an episode as text."""

import re
from collections.abc import Sequence

from golf.core.reasoning import Reply, split_reply, with_split
from golf.core.tool_calls import spelt_out
from golf.core.types import Message, Sample
from golf.judging.case import transcript

_CALL = re.compile(r"<(?:tool|code)>\s*")


def call_results(episode: Sequence[Message]) -> list[str]:
    """Returns the result of each tool call in an episode. A failure starts with `Error:`."""
    results = []
    for message in episode:
        content = message["content"]
        if message["role"] == "tool":
            results.append(content)
        elif message["role"] == "user":
            for tag in ("result", "output"):
                if content.startswith(f"<{tag}>"):
                    results.append(content.removeprefix(f"<{tag}>").removesuffix(f"</{tag}>").strip())
    return results


def first_failed_call(episode: Sample) -> int | None:
    """Returns the offset in the episode's text of the first call that gave an error, or of its turn."""
    starts, start = iter(episode.turn_starts), 0
    for message in episode.messages:
        if message["role"] == "assistant":
            start = next(starts)
        elif any(result.startswith("Error:") for result in call_results([message])):
            end = next(starts, len(episode.text))
            calls = [found.end() for found in _CALL.finditer(episode.text, start, end)]
            return calls[-1] if calls and message["role"] != "tool" else start
    return None


def episode_text(episode: Sequence[Message]) -> str:
    """Returns the episode as one text, for a judge or a refinement prompt. Its answer is the same without reasoning."""
    # Turn by turn, since a stray closing mark in one would hide all the turns before it.
    replies = [
        split_reply(one["content"]) if one["role"] == "assistant" else Reply("", one["content"]) for one in episode
    ]
    whole = transcript([_with_calls(one, one["content"]) for one in episode])
    answer = transcript([_with_calls(one, reply.answer) for one, reply in zip(episode, replies, strict=True)])
    return with_split(whole, Reply("\n".join(reply.reasoning for reply in replies if reply.reasoning), answer))


def _with_calls(message: Message, words: str) -> Message:
    lines = [words, *(spelt_out(call["function"]) for call in message.get("tool_calls", ()))]
    return {**message, "content": "\n".join(lines).strip().encode(errors="replace").decode()}
