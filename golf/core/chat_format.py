"""Conversations to tokens and back, the same way for every sampler and for the trainer."""

import bisect
import contextlib
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from golf.core.chat_template import PLACEHOLDER, ChatTemplate
from golf.core.errors import UserError, loading_failure
from golf.core.reasoning import (
    CHANNEL_TOKENS,
    MARKS,
    Reply,
    SplitText,
    opening_mark,
    split_reply,
    with_split,
    without_reasoning,
)
from golf.core.tool_calls import CALL_TAGS, MalformedCall, spelt_out
from golf.core.types import Message, Sample, StopReason, annotation_of

_MARK_TOKENS = 24  # enough for the longest mark and the space after it, even at a token a character


class ChatFormat:
    def __init__(self, tokenizer: Any, stop_ids: Iterable[int], template_kwargs: Mapping[str, Any] | None = None):
        self.tokenizer = tokenizer
        self.stop_ids = frozenset(stop_ids)
        self.template_kwargs = dict(template_kwargs or {})
        self.template = ChatTemplate(tokenizer, self.template_kwargs)
        special = {token.content: number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._special_text = re.compile("|".join(map(re.escape, special)) or "(?!)")
        marks = {
            *MARKS,
            *MARKS.values(),
            "<|channel>",
            *CALL_TAGS,
            *(CHANNEL_TOKENS if "<|channel|>" in special else ()),
        }
        self._special_marks = {number for text, number in special.items() if text in marks}
        self._other_special = set(special.values()) - self._special_marks
        self._calls_checked = False

    @classmethod
    def load(
        cls,
        model: str,
        template_kwargs: Mapping[str, Any] | None = None,
        template: str | None = None,
        trust_remote_code: bool = False,
    ) -> "ChatFormat":
        from transformers import AutoTokenizer, GenerationConfig

        try:
            tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=trust_remote_code)
        except (OSError, ValueError) as error:
            absent = model.startswith(("/", ".", "~")) and not Path(model).exists()
            advice = "Name a model folder or hub id."
            cause = f"there is no such folder. {advice}" if absent else loading_failure(error, advice)
            raise UserError(f"cannot load the tokenizer of {model}: {cause}") from None
        tokenizer.chat_template = template or tokenizer.chat_template
        if not tokenizer.chat_template:
            raise UserError(f"{model} has no chat template. Set actor_rollout_ref.model.custom_chat_template.")
        stop_ids = [tokenizer.eos_token_id]
        for name in ("generation_config.json", "config.json"):  # as vLLM does, the second only without the first
            with contextlib.suppress(OSError):
                more = GenerationConfig.from_pretrained(model, name).eos_token_id
                stop_ids += more if isinstance(more, list) else [more]
                break
        return cls(tokenizer, (token for token in stop_ids if token is not None), template_kwargs)

    def prompt_tokens(self, messages: Sequence[Message]) -> list[int]:
        return self.text_tokens(self.template.prompt(messages))

    def tokens_to_continue(self, messages: Sequence[Message]) -> list[int]:
        """Tokenises a conversation. If the last message is the assistant's, its turn stays open."""
        if messages[-1]["role"] == "assistant":
            return self.prompt_tokens(messages[:-1]) + self.text_tokens(messages[-1]["content"])
        return self.prompt_tokens(messages)

    def prompt_lengths(self, conversations: Sequence[Sequence[Message]], chunk: int = 512) -> list[int]:
        lengths: list[int] = []
        for start in range(0, len(conversations), chunk):
            texts = [self.template.prompt(messages) for messages in conversations[start : start + chunk]]
            lengths += map(len, self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"])
        return lengths

    def shortened(self, messages: Sequence[Message], limit: int, side: str) -> list[Message] | None:
        """Cuts the longest message on the left, right or in the middle, so that the template itself stays whole."""
        longest = max(messages, key=lambda message: len(message["content"]))
        text = longest["content"]

        def keeping(count: int) -> list[Message]:
            head = {"left": 0, "middle": count // 2, "right": count}[side]
            cut = {**longest, "content": text[:head] + text[len(text) - count + head :]}
            return [cut if message is longest else message for message in messages]

        count = bisect.bisect(range(1, len(text)), limit, key=lambda count: len(self.prompt_tokens(keeping(count))))
        return keeping(count) if count else None

    def text_tokens(self, text: str) -> list[int]:
        # The template has already written any BOS.
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def text_length(self, tokens: Sequence[int]) -> int:
        """Returns the number of characters that these tokens give a sample's text."""
        return len(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def answer_tokens(self, text: str, prompt: Sequence[int] = ()) -> list[int]:
        """Tokenises an answer that exists only as text, such as a reference. A spelt-out special token stays text.

        After a `prompt`, it starts as the template starts an answer: with the end of any reasoning, or its channel.
        """
        opened = self.opened_reasoning(prompt)
        lead = self.template.lead_for(text, opened) if opened or (prompt and prompt[-1] == self._prompts_end) else ""
        return self.text_tokens(lead + self.as_plain_text(text))

    def turn_tokens(self, earlier: Sequence[Message], turn: Message) -> tuple[list[int], list[int]]:
        """Returns the prompt of an assistant's turn, and the turn with its reasoning, its calls and its end."""
        reply = split_reply(turn["content"])
        plain = {**turn, "content": self.as_plain_text(reply.answer if reply.reasoning else turn["content"])}
        if reasoning := turn.get("reasoning_content") or reply.reasoning:
            plain["reasoning_content"] = self.as_plain_text(reasoning)
        prompt, text, is_closed = self.template.turn(earlier, plain)
        return self.text_tokens(prompt), self.text_tokens(text) + [self.end_of_turn()] * (not is_closed)

    @cached_property
    def _prompts_end(self) -> int:
        """The last token of a prompt that has not opened the reply."""
        return self.prompt_tokens([{"role": "user", "content": "?"}])[-1]

    def opened_reasoning(self, prompt: Sequence[int]) -> str:
        """Returns the mark with which the template opened the model's reasoning, if it did."""
        return opening_mark(self.tokenizer.decode(list(prompt[-_MARK_TOKENS:]))) if prompt else ""

    def end_of_turn(self) -> int:
        """Returns the token that closes a turn in the template, if sampling stops at it. A base model's is its EOS."""
        between_turns = self.reply_tokens(-1, [{"role": "user", "content": "?"}])
        token = next((token for token in between_turns if token in self.stop_ids), self.tokenizer.eos_token_id)
        if token is None:
            raise UserError("The model's tokenizer has no token that ends an answer. Set its eos_token.")
        return token

    def reply_tokens(self, last_token: int, replies: Sequence[Message]) -> list[int]:
        """What stands between the model's turn, which ended in `last_token`, and its next: `replies` in the template.

        The real history is never rendered again, because templates rewrite it and tokenising it gives other tokens.
        """
        history = [{"role": "user", "content": "?"}, {"role": "assistant", "content": PLACEHOLDER}]
        plain = [{**reply, "content": self.as_plain_text(reply["content"])} for reply in replies]
        tokens = self.text_tokens(self.template.render([*history, *plain]).partition(PLACEHOLDER)[2])
        end = next((place for place, token in enumerate(tokens) if token in self.stop_ids), None)
        if last_token in self.stop_ids and end is not None and not self.tokenizer.decode(tokens[:end]).strip():
            return tokens[end + 1 :]  # the model has closed its turn itself
        return tokens

    def sample(
        self,
        tokens: Sequence[int],
        log_probs: Sequence[float],
        stop_strings: Sequence[str] = (),
        prompt: Sequence[int] = (),
    ) -> Sample:
        """Decodes what the model wrote after `prompt`, and splits its reasoning from its answer."""
        # Servers do not report truncation, and a stop token can fall exactly on the limit.
        closed = bool(tokens) and tokens[-1] in self.stop_ids
        written = list(tokens[:-1] if closed else tokens)
        text = marked = self.tokenizer.decode(written, skip_special_tokens=True)
        if not self._special_marks.isdisjoint(written):
            marked = self.tokenizer.decode([token for token in written if token not in self._other_special])
        opened = self.opened_reasoning(prompt)
        reply = self._with_schema(split_reply(opened + marked), tokens)
        text = SplitText.of(text, reply) if opened else with_split(text, reply)
        stopped = any(string in reply.answer or text.endswith(string) for string in stop_strings)
        stop = StopReason.FINISHED if closed or (stopped and not reply.still_reasoning) else StopReason.LENGTH
        return Sample(text, stop, array("i", tokens), array("f", log_probs))

    def stopper(self, stop_strings: Sequence[str]) -> Callable[[Sequence[int]], bool] | None:
        """Returns a test of whether a sample's latest token has completed one of the strings."""
        if not stop_strings:
            return None
        reach = max(len(string.encode()) for string in stop_strings) + 1  # a token holds at least one byte

        def stops(tokens: Sequence[int]) -> bool:
            tail = self.tokenizer.decode(list(tokens[-reach:]), skip_special_tokens=True)
            return any(string in tail for string in stop_strings)

        return stops

    def as_plain_text(self, text: str) -> str:
        """Breaks up spelt-out special tokens, so that a quoted answer cannot open a turn of its own."""
        return self._special_text.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    def _with_schema(self, reply: Reply, tokens: Sequence[int]) -> Reply:
        """Lets Transformers read the marks and calls of a model whose tokenizer describes them in a schema."""
        if not getattr(self.tokenizer, "response_schema", None) or reply.still_reasoning:
            return reply
        try:
            message = self.tokenizer.parse_response(self.tokenizer.decode(list(tokens))) or {}
        except (ValueError, TypeError):  # the model broke its own format
            return reply
        reasoning = reply.reasoning or message.get("thinking") or message.get("reasoning_content") or ""
        calls = [spelt_out(call.get("function", call)) for call in message.get("tool_calls") or ()]
        if reasoning == reply.reasoning and not calls:
            return reply
        words = without_reasoning(self._special_text.sub("", message.get("content") or ""))
        return Reply(reasoning.strip(), "\n".join([words, *calls]).strip())

    def check_calls(self, messages: Sequence[Message]) -> None:
        """Refuses a template whose calls an environment could not read or answer, by having it write one."""
        if self._calls_checked or not (tools := annotation_of(messages, "tools")):
            return
        self.prompt_tokens(messages)
        self._calls_checked = True
        name, arguments, call_id = "look_up", {"text": "two words"}, "a" * 9
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        question = {"role": "user", "content": "?", "tools": tools}
        try:
            said, called = (
                self.template.render([question, {"role": "assistant", **turn}])
                for turn in ({"content": PLACEHOLDER}, {"content": "", "tool_calls": [call]})
            )
            turn = called[sum(takewhile(bool, map(eq, said, called))) :]  # from where they differ
            if arguments["text"] not in turn:
                return  # The template writes no calls of its own, so it has no format to compare with.
            tokens = self.text_tokens(turn)
            end = next((place for place, token in enumerate(tokens) if token in self.stop_ids), len(tokens))
            result = self.reply_tokens(-1, [{"role": "tool", "tool_call_id": call_id, "content": PLACEHOLDER}])
            shown = PLACEHOLDER in self.tokenizer.decode(result)
            if shown and self.sample(tokens[: end + 1], []).tool_calls == [(name, arguments)]:
                return
        except (UserError, MalformedCall):
            pass
        self._calls_checked = False
        raise UserError(
            "GOLF cannot read or answer function calls as this model's chat template writes them. "
            "Give the environment native=False."
        )
