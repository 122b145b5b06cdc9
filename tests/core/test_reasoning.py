import asyncio
import json
import pickle
import random

import pytest
from jinja2 import Template

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.reasoning import MARKS, recorded_text, split_reply, text_record, without_reasoning
from golf.core.tool_calls import MalformedCall, native_calls
from golf.core.types import Sample, Sampling, Verdict
from golf.envs import MathEnv, ToolEnv
from golf.method.algorithms import Golf
from golf.method.records import Round
from golf.parsers import XMLParser
from golf.sampling.base import BaseTokenSampler
from golf.sampling.endpoint import _up_to_stop
from golf.tasks.reference.answer import is_well_formed
from tests.envs.support import CALL, QUESTION, RIGHT, TEMPLATE, WRONG, byte_chat, episode
from tests.support.prompts import refinement_messages

ASK = [{"role": "user", "content": "Hi"}]
OPENS = TEMPLATE + "<think>\n"
CODE = "```python\n# all before </think>\nprint(s.split('</think>')[-1], '<think>')\n```"
CHANNELS = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]
HARMONY = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}"


def chat_with(template=TEMPLATE, special=()):
    tokenizer = byte_chat().tokenizer
    tokenizer.add_tokens(list(special), special_tokens=True)
    tokenizer.chat_template = template
    return ChatFormat(tokenizer, [tokenizer.eos_token_id])


def sampled(chat, text, finished=True):
    return chat.sample([*chat.text_tokens(text), *(chat.stop_ids if finished else ())], [], (), chat.prompt_tokens(ASK))


class Server(BaseTokenSampler):
    """Writes its turns in order and, like a real server, stops at any stop string."""

    def __init__(self, chat, *turns):
        super().__init__(chat)
        self.left = [token for turn in turns for token in (*chat.text_tokens(turn), *chat.stop_ids)]

    async def _generate(self, prompt, n, sampling, affinity):
        tokens, stops = [], self.chat.stopper(sampling.stop) or (lambda _: False)
        if self.left[0] in self.chat.stop_ids:
            self.left.pop(0)
        while len(tokens) < sampling.max_tokens and not (
            tokens and (tokens[-1] in self.chat.stop_ids or stops(tokens))
        ):
            tokens.append(self.left.pop(0))
        return [(tokens, [-0.5] * len(tokens))]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (HARMONY.format("draft", "Yes<|return|>"), "Yes"),
        ("<|start|>assistant" + HARMONY.format("draft", "Yes"), "Yes"),
        ("<|channel|>analysis<|message|>draft", ""),
        ("<|channel|>analysis<|message|>draft<|end|><|start|>assistant<|channel|>fin", ""),
        ("analysisdraftassistantfinalYes", "Yes"),
        ("draft[/THINK]Yes", "Yes"),
        ("<THINK>draft</Think>Yes", "Yes"),
        ("<think>one [/THINK] two</think>Yes", "Yes"),
        (f"<think>```python\ndraft</think>\n{CODE}", CODE),
        ("<think>```\ndraft\n</think>\n```\nreal\n```", "```\nreal\n```"),
        (f"```python\ndraft</think>\n{CODE}", CODE),
        ("<think>a stray ` here</think>Use `x`", "Use `x`"),
        ("<think>I'll use <tool> tags</think><tool>{}</tool>", "<tool>{}</tool>"),
        ("<think>```python\ns.split('</think>')\nso \\boxed{7}", ""),
    ],
)
def test_only_what_follows_the_reasoning_is_the_answer(text, answer):
    assert Sample(text).answer == answer


@pytest.mark.parametrize(
    "text", [" plain\n", CODE, "It ends at `</think>`.", "<code>x = 'a</think>b'</code>", "[think]", "A <thought>b"]
)
def test_text_without_reasoning_stays_whole(text):
    assert split_reply(text) == ("", text, False)


def test_any_reasoning_and_answer_come_apart_under_any_marks():
    rng = random.Random(0)
    pieces = [
        "It's 7.",
        "\\boxed{7}",
        "`x`",
        "`</think>`",
        '"<think>"',
        "<answer>1</answer>",
        "```py\nf('a</think>')\n```",
    ]
    for _ in range(500):
        reasoning, answer = ("\n".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2))
        opening, closing = rng.choice(list(MARKS.items()))
        assert split_reply(f"{opening}{reasoning}{closing}\n{answer}") == (reasoning, answer, False)
        assert split_reply(opening + reasoning) == (reasoning, "", True)
        assert without_reasoning(answer) == answer


@pytest.mark.parametrize("finished", [True, False])
def test_reasoning_that_the_template_opened_is_no_answer_wherever_the_text_goes(finished):
    sample = sampled(chat_with(OPENS), r"So \boxed{7}", finished)
    assert (sample.text, sample.reasoning, sample.answer) == (r"So \boxed{7}", r"So \boxed{7}", "")
    assert without_reasoning(pickle.loads(pickle.dumps(sample.text))) == ""
    assert Sample(recorded_text(json.loads(json.dumps(text_record(sample.text))))).answer == ""
    assert sampled(chat_with(OPENS + "</think>"), "7", finished).answer == "7"


def test_the_format_reward_counts_a_mark_that_the_template_wrote():
    text = "Hm.</think><answer>a</answer>"
    assert [is_well_formed(sampled(chat_with(one), text).text) for one in (OPENS, TEMPLATE)] == [True, False]


@pytest.mark.parametrize(
    ("special", "text"),
    [(["[THINK]", "[/THINK]"], "[THINK]a, b[/THINK]Yes"), (CHANNELS, HARMONY.format("a, b", "Yes"))],
)
def test_marks_may_be_special_tokens(special, text):
    sample = sampled(chat_with(special=special), text)
    assert (sample.reasoning, sample.answer) == ("a, b", "Yes")
    assert special[0] not in sample.text


def test_a_tokenizers_own_schema_reads_other_marks():
    chat = chat_with()
    fields = {name: {"type": "string"} for name in ("thinking", "content")}
    pattern = r"\(\((?P<thinking>.*?)\)\)(?P<content>.*)"
    chat.tokenizer.response_schema = {"type": "object", "x-regex": pattern, "properties": fields}
    assert [sampled(chat, text).reply[:2] for text in ("((hm))Yes", "Yes")] == [("hm", "Yes"), ("", "Yes")]


def test_a_given_answer_closes_the_reasoning_that_the_template_opened():
    chat = chat_with(OPENS)
    tokens = [chat.answer_tokens(text, chat.prompt_tokens(ASK)) for text in ("7", "Hm.</think>7")]
    assert chat.tokenizer.batch_decode(tokens) == ["</think>7", "Hm.</think>7"]


def test_drafts_in_the_reasoning_neither_stop_a_turn_nor_run():
    draft = CALL.replace("6 * 7", "1 + 1")
    turns = (f"{draft}{WRONG}</think>{CALL}", f"{WRONG} No.</think>{RIGHT}")
    sample, verdict = episode(ToolEnv(QUESTION), Server(chat_with(OPENS), *turns))
    assert sample.turns == list(turns) and "42" in sample.messages[1]["content"]
    assert verdict.passed and "41" not in sample.answer and "41" in sample.reasoning
    assert len(sample.tokens) == len(sample.log_probs)


def test_an_environment_grades_no_answer_from_unfinished_reasoning():
    assert not episode(MathEnv(QUESTION), Server(chat_with(OPENS), RIGHT))[1].passed


def test_continuing_past_a_draft_keeps_to_the_token_limit():
    server = Server(chat_with(OPENS), "x;" * 50)
    (sample,) = asyncio.run(server.sample(ASK, 1, Sampling(10, stop=(";",))))
    assert (sample.text, sample.truncated) == ("x;" * 5, True)


def test_an_endpoints_text_is_cut_after_the_answers_stop_string():
    assert _up_to_stop(Sample(f"{WRONG}</think>{RIGHT} more"), ["</answer>"]).text == f"{WRONG}</think>{RIGHT}"
    assert _up_to_stop(Sample(f"<think>{RIGHT} more"), ["</answer>"]).answer == ""


@pytest.mark.parametrize("tag", ["think", "reasoning"])
def test_a_parser_reads_its_reasoning_field_and_no_draft_in_it(tag):
    parsed = XMLParser([tag, "answer"]).parse(f"<{tag}><answer>1</answer></{tag}><answer>2</answer>")
    assert vars(parsed) == {tag: "<answer>1</answer>", "answer": "2"}


@pytest.mark.parametrize("layout", ["quoted", "dialogue"])
@pytest.mark.parametrize("asked", [False, True])
def test_a_refinement_prompt_shows_reasoning_only_on_request(layout, asked):
    attempts = Round(
        ASK, [], [Sample("<think>musing</think>41"), Sample("<think>adrift")], [Verdict(0, False, "No.")] * 2
    )
    shown = str(refinement_messages(Golf(layout=layout, show_reasoning=asked), attempts, "Again.", chat_with(), 999))
    assert "41" in shown and "no answer" in shown and "think>" not in shown
    assert ("musing" in shown, "adrift" in shown) == (asked, asked)


def calling(call):
    """A template that writes each call `f` as `call` says."""
    calls = "{% for one in message.tool_calls or [] %}{% set f = one.function %}" + call + "{% endfor %}"
    return TEMPLATE.replace("else message.content }}", "else message.content }}" + calls)


EACH = "{% for key, value in f.arguments.items() %}"
FUNCTION = (
    "<tool_call>\n<function={{ f.name }}>\n" + EACH + "<parameter={{ key }}>\n{{ value }}\n</parameter>\n{% endfor %}"
    "</function>\n</tool_call>"
)
KEYS = (
    "<tool_call>{{ f.name }}\n"
    + EACH
    + "<arg_key>{{ key }}</arg_key>\n<arg_value>{{ value }}</arg_value>\n{% endfor %}"
    "</tool_call>"
)


def total(numbers: list[int], label: str, extra: int):
    return f"{label!r} {sum(numbers) + extra}"


@pytest.mark.parametrize("special", [(), ("<tool_call>", "</tool_call>")])
@pytest.mark.parametrize("call", [FUNCTION, KEYS, "<tool_call>{{ f | tojson }}</tool_call>"])
def test_native_calls_run_as_each_template_writes_them(call, special):
    turn = Template(call).render(f={"name": "total", "arguments": {"numbers": [20, 20], "label": "007", "extra": 2}})
    server = Server(chat_with(calling(call), special), f"<think>{turn}</think>{turn}", "<answer>42</answer>")
    sample, verdict = episode(ToolEnv(QUESTION, [total], native=True), server)
    assert [one["content"] for one in sample.messages if one["role"] == "tool"] == ["'007' 42"]
    assert verdict.passed


@pytest.mark.parametrize("body", ["<function=f><parameter=a>1</function>", "<function=f>", "f<arg_key>a</arg_key>1"])
def test_a_broken_call_is_not_guessed_at(body):
    with pytest.raises(MalformedCall, match="must end with"):
        native_calls(f"<tool_call>{body}</tool_call>")


@pytest.mark.parametrize(
    "call",
    [" to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | tojson }}", "{{ f.arguments }}"],
)
def test_calls_that_cannot_be_read_are_refused_with_the_prompt(call):
    prompt = [{**ASK[0], "tools": ToolEnv(QUESTION, native=True).function_schemas}]
    with pytest.raises(UserError, match="native=False"):
        chat_with(calling(call), CHANNELS).check_calls(prompt)


def test_a_template_without_a_system_role_names_the_way_out():
    chat = chat_with("{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}")
    with pytest.raises(UserError, match=r"system, user: No system role.*first user message"):
        chat.prompt_tokens([{"role": "system", "content": "Be brief."}, *ASK])
