"""The same two replies, as each tool exports them: one that was liked, and one that was disliked with a comment."""

import json

import pandas as pd
import pytest

from golf.core.errors import UserError
from golf.core.types import Tone
from tests.support.runs import write_lines

REPLIES = [("t1", "say a", "a", True, None), ("t2", "say b", 'c, "d"', False, "Falsch!")]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def langfuse(name, prompt, reply, liked, comment):
    trace = {"id": name, "timestamp": "2026-01-01", "name": "chat", "tags": '["prod"]', "comments": "[]"}
    trace |= {"input": json.dumps({"messages": [user(prompt)]}), "output": json.dumps(assistant(reply))}
    score = {"id": f"s{name}", "traceId": name, "observationId": None, "source": "API", "name": "thumbs"}
    return [
        trace | {"thumbs": f"[{int(liked)}]"},
        score | {"dataType": "NUMERIC", "value": int(liked), "comment": comment},
    ]


def langfuse_blobs(name, prompt, reply, liked, comment):
    generation = {"id": f"o{name}", "trace_id": name, "type": "GENERATION", "input": json.dumps([user(prompt)])}
    score = {
        "trace_id": name,
        "name": "helpful",
        "data_type": "BOOLEAN",
        "string_value": str(liked),
        "value": int(liked),
    }
    return [generation | {"output": json.dumps(reply)}, score | {"comment": comment}]


def langsmith(name, prompt, reply, liked, comment):
    outputs = {"choices": [{"index": 0, "message": assistant(reply)}]}
    feedback = {"id": f"f{name}", "run_id": name, "key": "user_score", "score": int(liked), "comment": comment}
    return [{"id": name, "inputs": {"messages": [user(prompt)]}, "outputs": outputs}, feedback | {"correction": None}]


def open_webui(name, prompt, reply, liked, comment):
    tree = {
        "u": user(prompt) | {"parentId": None, "childrenIds": ["other", name]},
        "other": assistant("e") | {"parentId": "u"},
        name: assistant(reply) | {"parentId": "u"},
    }
    record = {"id": f"f{name}", "type": "rating", "data": {"rating": 1 if liked else -1, "comment": comment or ""}}
    return [record | {"meta": {"message_id": name}, "snapshot": {"chat": {"chat": {"history": {"messages": tree}}}}}]


def argilla(name, prompt, reply, liked, comment):
    answers = {"quality.responses": [5 if liked else 1, 3], "quality.responses.status": ["submitted", "draft"]}
    answers |= {"note.responses": [comment] if comment else None, "quality.responses.users": ["ann", "bob"]}
    return [{"id": name, "prompt": prompt, "response": reply, "quality.suggestion": 2, **answers}]


def argilla_nested(name, prompt, reply, liked, comment):
    answers = {"quality": [{"value": "good" if liked else "bad", "user_id": "ann"}]}
    answers |= {"note": [{"value": comment, "user_id": "ann"}]} if comment else {}
    return [{"id": name, "fields": {"prompt": prompt, "response": reply}, "responses": answers, "suggestions": {}}]


def label_studio(name, prompt, reply, liked, comment):
    result = [{"from_name": "stars", "to_name": "response", "type": "rating", "value": {"rating": 5 if liked else 1}}]
    result += [{"from_name": "why", "type": "textarea", "value": {"text": [comment]}}] * bool(comment)
    cancelled = {"was_cancelled": True, "result": [{"from_name": "stars", "value": {"rating": 3}}] * 9}
    annotations = [{"was_cancelled": False, "result": result}, cancelled]
    return [{"id": name, "data": {"prompt": prompt, "response": reply}, "annotations": annotations}]


def label_studio_flat(name, prompt, reply, liked, comment):
    rating = json.dumps([{"rating": 5 if liked else 1}])
    return [{"id": name, "prompt": prompt, "response": reply, "rating": rating, "comment": comment, "annotator": 1}]


def phoenix(name, prompt, reply, liked, comment):
    span = {"context.span_id": name, "span_kind": "LLM", "attributes.input.value": "{}"}
    span["attributes.llm.input_messages"] = [{"message.role": "user", "message.content": prompt}]
    span["attributes.llm.output_messages"] = [{"message.role": "assistant", "message.content": reply}]
    note = {"span_id": name, "annotation_name": "user feedback", "annotator_kind": "HUMAN", "result.label": None}
    return [span, note | {"result.score": int(liked), "result.explanation": comment}]


def opentelemetry(name, prompt, reply, liked, comment):
    def attributes(values):
        return [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in values.items() if value]

    def messages(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    said = {"evaluation.name": "thumb", "evaluation.score.label": "up" if liked else "down"}
    event = {"name": "gen_ai.evaluation.result", "attributes": attributes(said | {"evaluation.explanation": comment})}
    chat = {"input.messages": messages("user", prompt), "output.messages": messages("assistant", reply)}
    spans = [{"spanId": name, "attributes": attributes(chat), "events": [event]}, {"spanId": "database"}]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]


def kto(name, prompt, reply, liked, comment):
    return [{"prompt": [user(prompt)], "completion": [assistant(reply)], "label": liked, "comment": comment}]


def on_the_message(name, prompt, reply, liked, comment):
    feedback = {"rating": "👍🏽" if liked else "★☆☆☆☆", "comment": comment}
    return [{"messages": [user(prompt), assistant(reply) | {"feedback": feedback}]}]


def read(plan):
    return [
        (one.messages[-1]["content"], one.logged.text, one.logged.tone, one.logged.feedback)
        for one in plan.train.problems
    ]


EXPECTED = [("say a", "a", Tone.PRAISE, ""), ("say b", 'c, "d"', Tone.COMPLAINT, "Falsch!")]
NESTED = (langfuse_blobs, langsmith, open_webui, argilla, argilla_nested, label_studio, phoenix, opentelemetry, kto)


@pytest.mark.parametrize(
    ("export", "suffix"),
    [
        *((export, suffix) for export in (*NESTED, on_the_message) for suffix in ("jsonl", "json")),
        *((export, suffix) for export in (langfuse, label_studio_flat) for suffix in ("csv", "jsonl")),
        *((export, "parquet") for export in (phoenix, kto, argilla, langfuse_blobs)),
    ],
)
def test_an_export_is_read_as_it_comes(plan, tmp_path, export, suffix):
    files = []
    for number, rows in enumerate(zip(*(export(*reply) for reply in REPLIES), strict=True)):
        files.append(path := tmp_path / f"{number}.{suffix}")
        if suffix == "jsonl":
            write_lines(path, rows)
        elif suffix == "json":
            path.write_text(json.dumps(rows, indent=1))
        else:
            getattr(pd.DataFrame(rows), f"to_{suffix}")(path, index=False)
    assert read(plan(f"[{','.join(map(str, reversed(files)))}]")) == EXPECTED


@pytest.mark.parametrize("whole", [False, True])
def test_a_preference_is_a_liked_and_a_disliked_reply(plan, tmp_path, whole):
    sides = {"chosen": "a", "rejected": "b"}
    row = (
        {side: [user("say"), assistant(text)] for side, text in sides.items()} if whole else {"prompt": "say", **sides}
    )
    found = read(plan(write_lines(tmp_path / "log.jsonl", [row])))
    assert found == [("say", "a", Tone.PRAISE, ""), ("say", "b", Tone.COMPLAINT, "")]


def test_any_other_layout_is_refused_with_its_columns_until_its_paths_are_given(plan, tmp_path):
    replies = [{"key": name, "prompt": prompt, "out": {"said": reply}} for name, prompt, reply, *_ in REPLIES]
    notes = [{"on": name, "form": {"ok": liked, "why": comment}} for name, *_, liked, comment in REPLIES]
    log = write_lines(tmp_path / "log.jsonl", notes + replies)
    with pytest.raises(UserError, match=r"tasks\.feedback\.fields.*on, form"):
        plan(log)
    paths = "{id:key,response:out.said,about:'on',rating:form.ok,comment:form.why}"
    assert read(plan(log, f"tasks.feedback.fields={paths}")) == EXPECTED


def test_of_several_scores_the_user_chooses_one(plan, tmp_path):
    log = write_lines(tmp_path / "log.jsonl", [langfuse(*reply)[0] | {"toxicity": [0.9]} for reply in REPLIES])
    with pytest.raises(UserError, match="several ratings: thumbs, toxicity"):
        plan(log)
    chosen = plan(log, "tasks.feedback.rating_name=thumbs")
    assert [one[2] for one in read(chosen)] == [Tone.PRAISE, Tone.COMPLAINT]
    assert "toxicity" in chosen.data_lines["unused input"]
