"""Where each tool's export keeps a reply and its feedback, as dotted paths. One reader follows them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from golf.data.cells import is_missing, structure_in

Record = Mapping[str, Any]


@dataclass(frozen=True)
class LogFormat:
    """Each field lists paths, between spaces, and the first that finds something counts.

    A path goes through lists and through JSON that was saved as text. `*` is any key, and names the feedback under it.
    """

    marks: str = ""  # a record is of this format if it has all the columns of one of these, joined by `+`
    id: str = "id"  # of a reply; here every path counts
    prompt: str = ""
    response: str = ""
    about: str = ""  # in a record of feedback alone, the id of its reply
    notes: str = ""  # where the feedback lies, if not in the record itself. The next four start from there
    name: str = ""  # of the question that a rating answers
    rating: str = ""
    comment: str = ""
    correction: str = ""
    is_wrapped: bool = True  # the prompt and the response lie in JSON of the application's own
    latest_counts: bool = False  # later feedback on a reply replaces the earlier
    records: Callable[[Record], Iterator[Record]] = lambda record: iter([record])  # undoes what no path can


def find(value: Any, path: str, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each filled value at the path, with the key that `*` stood for. A key may itself hold dots."""
    if not path:
        if not (is_missing(value) or (isinstance(value, list | dict) and not value)):
            yield name, value
    elif isinstance(value := structure_in(value), list):
        for item in value:
            yield from find(item, path, name)
    elif isinstance(value, Mapping):
        steps = path.lower().split(".")
        for key, item in value.items():
            pairs = list(zip(parts := str(key).lower().split("."), steps, strict=False))
            if len(parts) <= len(steps) and all(step in (part, "*") for part, step in pairs):
                wild = next((part for part, step in pairs if step == "*"), "")
                yield from find(item, ".".join(steps[len(parts) :]), name or wild)


def first(record: Any, paths: str) -> Any:
    return next((value for path in paths.split() for _, value in find(record, path)), None)


def format_of(record: Record) -> str:
    def fits(marks: str) -> bool:
        return any(all(column in record for column in mark.split("+")) for mark in marks.split())

    return next((name for name, one in FORMATS.items() if fits(one.marks)), "plain")


def _preferences(record: Record) -> Iterator[Record]:
    """Without a `prompt`, both sides are whole conversations."""
    rest = {key: value for key, value in record.items() if key not in ("chosen", "rejected")}
    for side, rating in [("chosen", "up"), ("rejected", "down")]:
        turns = structure_in(record[side])
        if isinstance(turns, list) and any(isinstance(turn, Mapping) and turn.get("role") == "user" for turn in turns):
            yield {**rest, "prompt": turns[:-1], "response": turns[-1], "rating": rating}
        else:
            yield {**rest, "response": record[side], "rating": rating}


_LANGFUSE_LISTS = ("tags", "comments", "input", "output", "metadata")


def _langfuse(record: Record) -> Iterator[Record]:
    """A trace has a column of its own for each score, which holds a list. Of observations, only generations reply."""
    lists = {key: value for key, cell in record.items() if isinstance(value := structure_in(cell), list)}
    if str(record.get("type") or "generation").lower() == "generation":
        yield {**record, "scores": {key: value for key, value in lists.items() if key not in _LANGFUSE_LISTS}}


def _open_webui(record: Record) -> Iterator[Record]:
    """Messages form a tree, of which the rated reply's branch is its conversation."""
    tree = first(record, "snapshot.chat.chat.history.messages snapshot.chat.history.messages") or {}
    branch: list[Record] = []
    place = first(record, "meta.message_id")
    while isinstance(tree, Mapping) and place in tree and len(branch) < len(tree):
        branch.append({"role": tree[place].get("role"), "content": tree[place].get("content")})
        place = tree[place].get("parentId")
    yield {**record, "prompt": branch[:0:-1], "response": branch[:1]}


def _argilla(record: Record) -> Iterator[Record]:
    """Keeps the answers that annotators have submitted."""
    kept = dict(record)
    for key in record:
        states, answers = structure_in(record.get(f"{key}.status")), structure_in(record[key])
        if isinstance(states, list) and isinstance(answers, list):
            kept[key] = [answer for answer, state in zip(answers, states, strict=False) if state == "submitted"]
    if isinstance(nested := structure_in(record.get("responses")), Mapping):
        for question, answers in nested.items():
            submitted = (one for one in answers or () if one.get("status") in (None, "submitted"))
            kept[f"{question}.responses"] = [one.get("value") for one in submitted]
    yield kept


def _label_studio(record: Record) -> Iterator[Record]:
    yield {**record, "annotations": [one for one in record["annotations"] or () if not one.get("was_cancelled")]}


def _opentelemetry(record: Record) -> Iterator[Record]:
    """OTLP nests spans and events, and lists attributes as keys with typed values."""
    paths = ("resourcespans.scopespans.spans", "resourcelogs.scopelogs.logrecords")
    spans = [span for path in paths for _, found in find(record, path) for span in found] or [record]
    for span in spans:
        for item in (span, *(span.get("events") or ())):
            given = item.get("attributes") or {}
            if isinstance(given, list):
                given = {pair["key"]: next(iter(pair["value"].values()), None) for pair in given}
            flat = {"span": first(span, "spanid span_id context.span_id"), **item, **given}
            if any(str(key).startswith(("gen_ai.output", "gen_ai.evaluation")) for key in flat):
                told = [
                    {"role": "system", "parts": structure_in(text)}
                    for _, text in find(flat, "gen_ai.system_instructions")
                ]
                asked = structure_in(flat.get("gen_ai.input.messages"))
                yield flat | ({"prompt": [*told, *asked]} if isinstance(asked, list) else {})


_PROMPTS = "prompt question problem messages conversations conversation instruction input"
_RESPONSES = "response reply completion output answer"
_RATINGS = "rating user_rating score stars thumbs thumb vote label feedback.rating feedback.score annotation.rating"
_COMMENTS = "feedback.comment feedback.text annotation.comment feedback user_feedback comment critique"


def _also_under(group: str, paths: str) -> str:
    return f"{paths} " + " ".join(f"{group}.{path}" for path in paths.split())


_PLAIN: dict[str, Any] = {
    "prompt": _PROMPTS,
    "response": _also_under("extra_info", _RESPONSES),
    "rating": _also_under("extra_info", _RATINGS),
    "comment": _also_under("extra_info", _COMMENTS),
    "correction": _also_under("extra_info", "correction feedback.correction"),
    "is_wrapped": False,
}
FORMATS = {
    "golf": LogFormat("reply_id format_version+finish_reason", about="reply_id", latest_counts=True, **_PLAIN),
    "preference": LogFormat("chosen+rejected", records=_preferences, **_PLAIN),
    "langfuse": LogFormat(
        "input+output+timestamp input+output+trace_id traceid+datatype trace_id+data_type",
        id="id trace_id",
        prompt="input",
        response="output",
        about="observationid observation_id traceid trace_id",
        name="name",
        rating="scores.* stringvalue string_value value",
        comment="comment",
        records=_langfuse,
    ),
    "langsmith": LogFormat(
        "inputs+outputs run_id+key",
        prompt="inputs",
        response="outputs",
        about="run_id",
        name="key",
        rating="feedback_stats.*.avg score value",
        comment="comment",
        correction="correction",
    ),
    "open_webui": LogFormat(
        "data+meta+type data+snapshot",
        prompt="prompt",
        response="response",
        rating="data.rating",
        comment="data.comment data.reason",
        records=_open_webui,
    ),
    "label_studio": LogFormat(
        "data+annotations",
        prompt=" ".join(f"data.{name}" for name in (*_PROMPTS.split(), "text")),
        response=" ".join(f"data.{name}" for name in _RESPONSES.split()),
        notes="annotations.result",
        name="from_name",
        rating="value.rating value.choices",
        comment="value.text",
        is_wrapped=False,
        records=_label_studio,
    ),
    "argilla": LogFormat(
        "fields+responses _server_id",
        prompt=_also_under("fields", _PROMPTS),
        response=_also_under("fields", _RESPONSES),
        rating="*.responses",
        comment="*.responses",
        is_wrapped=False,
        records=_argilla,
    ),
    "phoenix": LogFormat(
        "context.span_id annotation_name context+attributes+span_kind",
        id="context.span_id",
        prompt="attributes.llm.input_messages attributes.input.value",
        response="attributes.llm.output_messages attributes.output.value",
        about="span_id context.span_id",
        name="annotation_name",
        rating="result.score result.label",
        comment="result.explanation",
    ),
    "opentelemetry": LogFormat(
        "resourcespans resourcelogs attributes gen_ai.output.messages gen_ai.evaluation.name",
        id="gen_ai.response.id span",
        prompt="prompt",
        response="gen_ai.output.messages",
        about="gen_ai.response.id span",
        name="gen_ai.evaluation.name",
        rating="gen_ai.evaluation.score.value gen_ai.evaluation.score.label",
        comment="gen_ai.evaluation.explanation",
        records=_opentelemetry,
    ),
    "plain": LogFormat(**_PLAIN),
}
#: A CSV file's header has one of these columns, or a prompt's.
HEADER_COLUMNS = frozenset(
    {"input", "inputs", "chosen", "reply_id", "traceid", "trace_id", "run_id", "span_id", "context.span_id", "snapshot"}
)
