"""Renders conversations with a model's chat template, and refuses those of which it would drop a part."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from golf.core.errors import UserError
from golf.core.reasoning import MARKS, opening_mark, split_reply
from golf.core.text import shared_length, shorten
from golf.core.types import ANNOTATIONS, Message, annotation_of

PLACEHOLDER = "GOLFTURNPLACEHOLDER"
_QUESTION = {"role": "user", "content": "?"}
_MOST_SHAPES = 1000  # of conversations that are remembered as rendering whole
_WITHOUT_SYSTEM = (
    "If it has no system role, move the system prompt into the first user message (in an environment, also set "
    'system_prompt="")'
)
_ANOTHER_TEMPLATE = "give another template (actor_rollout_ref.model.custom_chat_template)"
_REMEDY = f"Remove that, or {_ANOTHER_TEMPLATE}."


class ChatTemplate:
    def __init__(self, tokenizer: Any, options: Mapping[str, Any]):
        self._tokenizer, self._options = tokenizer, options
        self._whole_shapes: set[tuple[tuple[str, bool, bool], ...]] = set()

    def prompt(self, messages: Sequence[Message], **options: Any) -> str:
        """Returns the text after which the model writes its turn."""
        self._check_nothing_is_dropped(messages)
        text, prefill = self.render(messages, **options), annotation_of(messages, "prefill")
        return text + self.lead_for(prefill, opening_mark(text)) + prefill if prefill else text

    def lead_for(self, text: str, opened: str) -> str:
        """Returns what must stand between a prompt and an answer that exists only as text.

        That is the end of any reasoning that the prompt `opened`, or else the template's own lead, such as an empty
        think block or the `final` channel. A text that brings its reasoning needs none.
        """
        if opened:
            return MARKS[opened] if split_reply(opened + text).still_reasoning else ""
        return self._frame[0] if self._frame[0].strip() and split_reply(text).answer == text else ""

    def turn(self, earlier: Sequence[Message], turn: Message) -> tuple[str, str, bool]:
        """Returns the prompt of an assistant's turn, the turn as the model should write it, and whether that is closed.

        The turn is rendered behind one short question, because templates rewrite a history once a turn follows it.
        """
        reply = split_reply(turn["content"])
        reasoning = turn.get("reasoning_content") or reply.reasoning
        options = {"enable_thinking": True} if reasoning else {}
        bare = {key: value for key, value in turn.items() if key != "reasoning_content"} | {"content": reply.answer}
        thought = dict.fromkeys(("reasoning_content", "thinking"), reasoning) if reasoning else {}
        question = [{**_QUESTION, "tools": annotation_of(earlier, "tools")}]
        header = self.render(question, **options)
        text = self.render([*question, bare | thought], add_generation_prompt=False, **options)
        if text.startswith(header) and reasoning.strip() in text[len(header) :]:
            text = text[len(header) :]
        else:  # the template writes no reasoning of its own
            opened, text = opening_mark(header), self.render([*question, bare], add_generation_prompt=False, **options)
            plain = self.render([*question, {"role": "assistant", "content": PLACEHOLDER}], **options)
            head = plain.partition(PLACEHOLDER)[0]
            mark = opened or "<think>"
            block = f"{'' if opened else mark + chr(10)}{reasoning}\n{MARKS[mark]}\n\n" if opened or reasoning else ""
            text = block + text[shared_length(head, text) :]
        names = [call["function"]["name"] for call in turn.get("tool_calls", ())]
        if lost := next((part for part in (reply.answer.strip(), *names) if part not in text), None):
            raise UserError(f"The model's chat template drops {shorten(lost, 40)!r} from a turn. {_REMEDY}")
        closer = self._frame[1].rstrip()
        is_closed = bool(closer) and not text.rstrip().endswith(closer)  # as a call may be, by a token of its own
        return self.prompt(earlier, **options), text.rstrip().removesuffix(closer), is_closed

    def render(self, messages: Sequence[Message], **options: Any) -> str:
        options = {"add_generation_prompt": True, **self._options, **options}
        if tools := annotation_of(messages, "tools"):
            if "tools" not in self._tokenizer.get_chat_template(tools=tools):
                raise UserError(
                    "this model's chat template has no function calling. Remove the rows' `tools`, or in an "
                    "environment set native=False."
                )
            options["tools"] = tools
        try:
            return self._tokenizer.apply_chat_template(self._in_known_roles(messages), tokenize=False, **options)
        except TemplateError as error:
            roles = [message["role"] for message in messages]
            remedy = _WITHOUT_SYSTEM if "system" in roles else "Change the prompt"
            raise UserError(
                f"The model's chat template refuses a conversation of {shorten(', '.join(roles), 80)}: {error}. "
                f"{remedy}, or {_ANOTHER_TEMPLATE}."
            ) from None

    @cached_property
    def _frame(self) -> tuple[str, str]:
        """What the template writes between its generation prompt and an answer, and after the answer."""
        header = self.render([_QUESTION])
        whole = self.render([_QUESTION, {"role": "assistant", "content": PLACEHOLDER}], add_generation_prompt=False)
        before, _, after = whole.partition(PLACEHOLDER)
        return before[len(header) :] if before.startswith(header) else "", after

    def _in_known_roles(self, messages: Sequence[Message]) -> list[Message]:
        """A `developer` message becomes system text, unless the template knows that role."""
        known: list[Message] = []
        for given in messages:
            message = {key: value for key, value in given.items() if key not in ANNOTATIONS}
            if "reasoning_content" in message:  # gpt-oss has another name for it
                message["thinking"] = message["reasoning_content"]
            if message["role"] == "developer":
                follows_system = bool(known) and known[-1]["role"] == "system"
                if follows_system or "developer" not in self._tokenizer.get_chat_template():
                    earlier = [known.pop()["content"]] if follows_system else []
                    message = {"role": "system", "content": "\n\n".join([*earlier, message["content"]])}
            known.append(message)
        return known

    def _check_nothing_is_dropped(self, messages: Sequence[Message]) -> None:
        """Renders each new shape of conversation with markers. Words beside a call count as reasoning, and may go."""
        shape = tuple((one["role"], bool(one["content"]), "tool_calls" in one) for one in messages)
        if shape in self._whole_shapes:
            return
        marked = [
            {**one, "content": f"{PLACEHOLDER}{place}X"} if one["content"] and "tool_calls" not in one else one
            for place, one in enumerate(messages)
        ]
        text = self.render(marked)
        for one in marked:
            parts = [call["function"]["name"] for call in one.get("tool_calls", ())] or [one["content"]]
            if not all(part in text for part in parts):
                what = "tool calls" if "tool_calls" in one else f"a `{one['role']}` message"
                raise UserError(f"The model's chat template drops {what} of this prompt. {_REMEDY}")
        if len(self._whole_shapes) < _MOST_SHAPES:
            self._whole_shapes.add(shape)
