"""Whole conversations in every layout, held against Transformers' tokens and TRL's masks on real templates."""

import json

import openpyxl
import pandas as pd
import pytest

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.conversations import COMPLETION_COLUMNS, conversation_of
from golf.data.reading import read_rows
from golf.method.algorithms import Supervised
from golf.tasks.rows import messages_of
from tests.support.templates import FOLDER, chat_of

MODELS = ["qwen3", "llama3_1", "gemma3", "granite", "gptoss"]
TOOL = {"name": "weather", "description": "Tells it.", "parameters": {"type": "object", "properties": {}}}
CALL = {"type": "function", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}


def turns(*texts):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]


CHAT = [{"role": "system", "content": "Be brief."}, *turns("Name a fruit.", "Apple.", "Another?", "Pear.")]
AGENT = [
    {"role": "user", "content": "Is it cold?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "minus four"},
    {"role": "assistant", "content": "Quite cold."},
]


def read(**fields):
    return conversation_of(DataRow(fields, "row 1"), completions=COMPLETION_COLUMNS)


def rows_of(chat, **fields):
    rows, is_cut = Supervised().rows_of(read(**fields), chat, 1024)
    assert not is_cut
    return rows


def learnt(chat, rows):
    return chat.tokenizer.decode(
        [token for row in rows for token, own in zip(row.tokens, row.mask, strict=True) if own]
    )


def by_transformers(chat, messages, **options):
    return chat.tokenizer.apply_chat_template(messages, tokenize=False, **chat.template_kwargs | options)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("messages", "tools"), [(CHAT, None), (AGENT, [{"type": "function", "function": TOOL}])])
def test_each_turn_has_the_tokens_that_transformers_gives_it(model, messages, tools):
    chat = chat_of(model)
    if model == "gemma3" and tools:
        with pytest.raises(UserError, match="no function calling"):
            rows_of(chat, messages=messages, tools=tools)
        return
    whole = read(messages=messages, tools=tools)
    assert len(whole.targets) == 2
    for place in whole.targets:
        prompt, answer = chat.turn_tokens(whole.messages[:place], whole.messages[place])
        assert prompt == chat.text_tokens(
            by_transformers(chat, messages[:place], tools=tools, add_generation_prompt=True)
        )
        assert prompt + answer == chat.text_tokens(by_transformers(chat, messages[: place + 1], tools=tools).rstrip())
        assert answer[-1] in chat.stop_ids


@pytest.mark.parametrize(
    ("model", "messages"),
    [
        ("llama3_1", CHAT),
        ("gemma3", CHAT),
        ("qwen2_5", CHAT),
        ("qwen2_5", AGENT),
        ("gptoss", CHAT[:3]),
        ("qwen3", CHAT[:3]),
    ],
)
def test_the_mask_is_that_of_trls_training_template(model, messages):
    chat = chat_of(model, thinking=True)
    (row,) = rows_of(chat, messages=messages)
    template = (FOLDER / f"{model}_training.jinja").read_text()
    theirs = chat.tokenizer.apply_chat_template(messages, chat_template=template, return_assistant_tokens_mask=True)
    tokens, mask = [*row.prompt, *row.tokens], [0] * len(row.prompt) + list(row.mask)
    assert tokens == theirs["input_ids"][: len(tokens)]
    # TRL also trains the line break after a turn's end, which no model gets to write.
    differing = [
        token for token, ours, its in zip(tokens, mask, theirs["assistant_masks"], strict=False) if ours != its
    ]
    assert not chat.tokenizer.decode(differing).strip()


@pytest.mark.parametrize("model", [*MODELS, "deepseek_r1_distill"])
@pytest.mark.parametrize(
    "reply", [{"content": "<think>It is red.</think>Apple."}, {"content": "Apple.", "reasoning": "It is red."}]
)
def test_reasoning_is_learnt_in_the_models_own_marks(model, reply):
    chat = chat_of(model)
    (row,) = rows_of(chat, messages=[CHAT[1], {"role": "assistant", **reply}])
    sample = chat.sample(row.tokens, [], prompt=row.prompt)
    assert (sample.reasoning, sample.answer, sample.truncated) == ("It is red.", "Apple.", False)


@pytest.mark.parametrize("model", ["qwen3", "gptoss"])
def test_an_imitated_text_starts_as_the_template_starts_an_answer(model):
    chat = chat_of(model, thinking=True)
    prompt = chat.prompt_tokens(CHAT[:2])
    tokens = [*prompt, *chat.answer_tokens("Apple.", prompt), chat.end_of_turn()]
    assert chat.tokenizer.decode(tokens) == by_transformers(chat, CHAT[:3]).rstrip()


@pytest.mark.parametrize("flag", [{"weight": 0}, {"loss": False}, {"loss": 0}, {"train": "false"}])
def test_a_flagged_turn_is_context_only(flag):
    chat = chat_of("qwen2_5")
    (row,) = rows_of(chat, messages=[*CHAT[:2], CHAT[2] | flag, *CHAT[3:]])
    assert (learnt(chat, [row]), "Apple." in chat.tokenizer.decode(row.prompt)) == ("Pear.<|im_end|>", True)


@pytest.mark.parametrize(
    ("fields", "targets"),
    [
        ({"messages": CHAT}, [2, 4]),
        ({"prompt": CHAT[:-1], "completion": CHAT[-1:]}, [4]),
        ({"prompt": CHAT[:-1], "completion": "Pear."}, [4]),
        (
            {
                "system": "Be brief.",
                "history": [["Name a fruit.", "Apple."]],
                "instruction": "Another?",
                "input": "",
                "output": "Pear.",
            },
            [4],
        ),
        (
            {
                "conversations": [
                    {"from": {"user": "human", "assistant": "gpt"}.get(one["role"], "system"), "value": one["content"]}
                    for one in CHAT
                ]
            },
            [2, 4],
        ),
    ],
)
def test_every_layout_gives_the_same_conversation(fields, targets):
    whole = read(**fields)
    assert (whole.messages, whole.targets) == (CHAT, targets)


def test_calls_are_read_from_openais_and_sharegpts_layouts():
    as_text = {"type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    openai = [AGENT[0], {"role": "assistant", "content": None, "tool_calls": [as_text]}, *AGENT[2:]]
    values = ["Is it cold?", json.dumps(CALL["function"]), "minus four", "Quite cold."]
    sharegpt = [
        {"from": role, "value": value}
        for role, value in zip(("human", "function_call", "observation", "gpt"), values, strict=True)
    ]
    assert read(messages=openai).messages == read(conversations=sharegpt).messages == AGENT


@pytest.mark.parametrize("model", [*MODELS, "qwen2_5", "phi3", "glm4moe"])
def test_a_developer_message_reaches_the_model(model):
    messages = [CHAT[0], {"role": "developer", "content": "Use French."}, CHAT[1]]
    text = chat_of(model).template.prompt(messages_of(DataRow({"prompt": messages}, "row 1")))
    assert "Use French." in text and "Be brief." in text


def test_a_message_that_the_template_drops_is_refused():
    with pytest.raises(UserError, match="drops a `tool` message"):
        chat_of("phi3").prompt_tokens([AGENT[0], AGENT[2]])
    with pytest.raises(UserError, match="drops tool calls"):
        chat_of("phi3").prompt_tokens(AGENT[:3])


@pytest.mark.parametrize("model", MODELS)
def test_a_templated_prompt_is_not_wrapped_again(model):
    chat = chat_of(model)
    text = by_transformers(chat, CHAT[:-1], add_generation_prompt=True)
    assert chat.template.prompt(messages_of(DataRow({"prompt": text}, "row 1"))) == text


@pytest.mark.parametrize("model", MODELS)
def test_an_opened_reply_ends_the_prompt(model):
    chat, opened = chat_of(model), turns("Name a fruit.", "It is a")
    prompt = chat.template.prompt(messages_of(DataRow({"prompt": opened}, "row 1")))
    assert prompt == by_transformers(chat, opened, continue_final_message=True)
    assert messages_of(DataRow({"messages": opened}, "row 1")) == opened[:1]  # there it is the row's own answer


def test_context_and_input_join_the_question():
    fields = {"question": "Who came?", "passage": "Ann came.", "input": "One word."}
    assert messages_of(DataRow(fields, "row 1")) == turns("Ann came.\n\nWho came?\n\nOne word.")


ROWS = [{"question": "Total", "answer": "7"}, {"question": "6 x 7?", "answer": "007"}]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_pandas_json_in_any_orientation(tmp_path, orient):
    pd.DataFrame(ROWS).to_json(path := tmp_path / "rows.json", orient=orient)
    assert [{key: row.fields[key] for key in ROWS[0]} for row in read_rows(path)] == ROWS


def test_a_workbook_gives_the_rows_of_its_sheets_and_names_the_others(tmp_path, caplog):
    book = openpyxl.Workbook()
    for cells in (["Sums"], [], ["Question", "Answer"], ["Total", 7.0], ["6 x 7?", "007"], ["Total", 14]):
        book.active.append(cells)
    book.create_sheet("Notes").append(["Checked in May"])
    book.save(path := tmp_path / "rows.xlsx")
    assert [row.fields for row in read_rows(path)] == ROWS
    assert "row 6 is left out" in caplog.text and "the sheet Notes is left out" in caplog.text
    path.write_text("question,answer")
    with pytest.raises(UserError, match="not a whole"):
        read_rows(path)


def test_a_space_after_a_comma_is_layout(tmp_path):
    (path := tmp_path / "rows.csv").write_text('question, answer\nTotal, 7\n"6 x 7?", 007\n')
    assert [row.fields for row in read_rows(path)] == ROWS
