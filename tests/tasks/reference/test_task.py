import asyncio
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.errors import UserError
from golf.core.types import DataRow, NoVerdict, Sample, StopReason
from golf.data.reading import read_rows
from golf.tasks.reference.rows import MAX_CHARACTERS, MAX_REFERENCES
from tests.tasks.reference.support import grade, row, scores, task_with

CAT = "the cat sat on the mat"
ASK = {"role": "user", "content": "Hi"}
REPLY = {"role": "assistant", "content": "Hello"}
LATER = [{"role": "user", "content": "More"}, {"role": "assistant", "content": "No"}]


@pytest.mark.parametrize(
    "response",
    [f"Well: <answer>{CAT}</answer><answer>no</answer>", f"<answer>\n{CAT}", f"<think>use <answer></think>{CAT}"],
)
def test_only_the_answer_is_scored(response):
    (verdict,) = grade([CAT], response)
    assert (verdict.score, verdict.passed) == (1.0, True)


@pytest.mark.parametrize("response", ["", " \n", "<think>hm</think>", "<think>hm", "<think>a</think><answer></answer>"])
def test_an_empty_answer_scores_zero(response):
    (verdict,) = grade(["y"], response, rewards=["bleu", "format"])
    assert (verdict.score, verdict.passed) == (0.0, False)


def test_a_high_bleu_from_smoothing_does_not_pass():
    (verdict,) = grade(["y"], "x", bleu={"as_published": True})
    assert verdict.score > 0.84 and not verdict.passed


def test_what_passes():
    cut_off = Sample(CAT, StopReason.LENGTH)
    verdicts = grade([CAT, "?!"], "The cat sat on the mat.", "?!", "the cat sat", cut_off)
    assert [verdict.passed for verdict in verdicts] == [True, True, False, False]
    assert "cut off" in verdicts[-1].critique
    assert grade([CAT], "the cat sat", pass_mark=0.6)[0].passed


@pytest.mark.parametrize(
    ("response", "kept"),
    [
        (f"<think>one\ntwo</think>\n<answer>{CAT}</answer>\n", 1),
        (f"<answer>{CAT}</answer>", 0),
        (f"<think>a</think>so<answer>{CAT}</answer>", 0),
        (f"<think>a</think><answer>{CAT}</answer>bye", 0),
        (f"<think>a</think><answer>{CAT}", 0),
    ],
)
def test_format_reward_with_weights(response, kept):
    (verdict,) = grade([CAT], response, rewards=["bleu", "format"], weights=[2, 0.5])
    assert (verdict.score, verdict.parts["format"], verdict.passed) == (2 + 0.5 * kept, kept, bool(kept))


def test_the_format_is_asked_for_only_when_it_is_rewarded():
    assert len(task_with().problem(row(reference=CAT)).messages) == 1
    system, _ = task_with(rewards=["format"]).problem(row(reference=CAT)).messages
    assert system["role"] == "system" and "<answer>" in system["content"]


def test_critique_speaks_of_length_and_coverage_and_quotes_nothing():
    words = [f"zq{number}" for number in range(60)]
    references = [" ".join(words), " ".join(words[:45])]
    short, long, loop = grade(references, " ".join(words[:30]), " ".join(f"w{n}" for n in range(99)), "zq1 zq2 " * 25)
    assert "Too short: 30 words, where good answers have 45 to 60" in short.critique
    assert "30 of their 45 key words" in short.critique and "in the end" in short.critique
    assert "Too long" in long.critique and "keep to the question" in long.critique
    assert "repeats itself" in loop.critique
    assert not any("zq" in verdict.critique for verdict in (short, long, loop))


@given(st.lists(st.text(max_size=30), min_size=1, max_size=4), st.text(max_size=200).filter(str.strip))
def test_a_score_does_not_depend_on_the_rest_of_the_group(answers, reference):
    together = scores([reference], *answers)
    assert together == [scores([reference], answer)[0] for answer in answers]
    assert all(0 <= score <= 1 for score in together)


def test_an_oversized_answer_gets_no_verdict_and_spares_its_group():
    huge, fine = grade([CAT], "a" * (MAX_CHARACTERS + 1), CAT)
    assert isinstance(huge, NoVerdict) and fine.passed


@pytest.mark.parametrize(
    ("fields", "messages", "references"),
    [
        ({"prompt": [ASK], "reward_model": {"ground_truth": "a"}}, [ASK], ("a",)),
        ({"prompt": "Hi", "ground_truth": ["a", None, " ", "b", "a", 7]}, [ASK], ("a", "b", "7")),
        ({"prompt": "Hi", "references": '["a", "b"]'}, [ASK], ("a", "b")),
        ({"prompt": "Hi", "reference": '["a"]'}, [ASK], ('["a"]',)),
        ({"question": "Hi", "answer": "<think>hm</think>a"}, [ASK], ("a",)),
        ({"messages": [ASK, REPLY, *LATER]}, [ASK], ("Hello",)),
        ({"messages": [ASK, REPLY, *LATER], "reference": "a"}, [ASK, REPLY, LATER[0]], ("a",)),
        ({"messages": [ASK, REPLY], "ref_output_gold": "Hello", "ref_output_m": "b"}, [ASK], ("Hello", "b")),
    ],
)
def test_layouts(fields, messages, references):
    problem = task_with().problem(DataRow(fields, "row 1"))
    assert (problem.task, problem.messages, problem.ground_truth) == ("reference", messages, references)


def test_choosing_reference_models():
    both = row(reference="own", **{"ref_output_llama-3.1": "b", "ref_output_other": "c"})
    assert task_with(ref_models=["Llama-3.1"]).problem(both).ground_truth == ("b",)
    assert task_with(ref_models=["gold", "other"]).problem(both).ground_truth == ("own", "c")
    with pytest.raises(UserError, match=r"line 7: there is no reference from absent; it has gold, llama-3.1, other"):
        task_with(ref_models=["absent"]).problem(both)


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (None, "no reference"),
        ([], "no reference"),
        (["", None, "<think>hm</think>"], "no reference"),
        ([{"text": "a"}], "must be text"),
        ("\ud83d", "half of a Unicode pair"),
        (["a"] * (MAX_REFERENCES + 1), "at most"),
        (["a" * (MAX_CHARACTERS + 1)], "over the limit"),
    ],
)
def test_unusable_references_are_data_errors(references, message):
    with pytest.raises(UserError, match=f"rows.jsonl, line 7: .*{message}"):
        task_with().problem(row(references=references))


@pytest.mark.parametrize(
    "settings",
    [
        {"rewards": ["blue"]},
        {"rewards": []},
        {"rewards": ["bleu", "bleu"]},
        {"weights": [1, 2]},
        {"weights": [float("nan")]},
        {"pass_mark": 0},
        {"bleu": {"order": 0}},
        {"bleu": {"tokenizer": "spm"}},
        {"collect": {"enable": True}},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(UserError, match=r"tasks\.reference\."):
        task_with(**settings)


def test_the_task_pickles_after_its_check():
    task = task_with()
    problems = [task.problem(starter) for starter in read_rows("starter:reference/val")]
    asyncio.run(task.check(problems))
    asyncio.run(task.close())
    task, problem = pickle.loads(pickle.dumps((task, problems[0])))
    assert asyncio.run(task.grade(problem, [Sample(problem.ground_truth[1])]))[0].score == 1


def test_the_starter_holds_prompts_out():
    train, val = ({str(r.fields["prompt"]) for r in read_rows(f"starter:reference/{s}")} for s in ("train", "val"))
    assert train and val and not train & val
