import pytest
from hypothesis import given
from hypothesis import strategies as st

from golf.core.types import Sample
from golf.tasks.instructions.catalogue import CHECKS, constraint, is_from_ifbench
from golf.tasks.instructions.settings import InstructionsSettings
from golf.tasks.instructions.splitting import sentences, sentences_by_rule
from golf.tasks.instructions.task import grade_answer
from tests.tasks.instructions.cases import CASES, IFBENCH, IFEVAL, IFEVALG

EVERY_CONSTRAINT = [constraint(id_, case[0]) for id_, case in CASES.items()]
PIECES = [*".?!,*-\"'[]()<>\n\r\t \0İß²😀猫\ud800", "***", "\n\n", "Go", "a", "12", "Question 1", "<i>", "Zimbabwe"]


def test_every_constraint_has_a_case_and_is_documented():
    assert (len(IFEVAL), len(IFEVALG), len(IFBENCH)) == (25, 29, 58)
    assert set(CASES) == set(CHECKS)
    assert set(filter(is_from_ifbench, CHECKS)) == set(IFBENCH)


@pytest.mark.parametrize("id_", CASES)
def test_passes_one_answer_and_says_what_is_wrong_with_another(id_):
    kwargs, good, bad, expected = CASES[id_]
    passing, failing = (constraint(id_, kwargs).check(answer) for answer in (good, bad))
    assert passing.followed is True
    assert failing.followed is False
    assert expected in failing.found
    assert failing.required == passing.required


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_gets_one_short_line_a_constraint_and_loose_is_never_below_strict(text):
    verdict = grade_answer(EVERY_CONSTRAINT, Sample(text), InstructionsSettings())
    lines = verdict.critique.splitlines()
    assert len(lines) == 1 + len(EVERY_CONSTRAINT)
    assert max(map(len, lines)) < 450
    assert verdict.parts["constraints_met_loose"] >= verdict.parts["constraints_met_strict"]


@pytest.mark.parametrize(
    ("id_", "kwargs", "answer", "followed"),
    [
        ("keywords:existence", {"keywords": ["C++", "(a"]}, "c++ (a", True),
        ("keywords:existence", {"keywords": ["a.c"]}, "abc", False),
        ("keywords:forbidden_words", {"forbidden_words": ["C++"]}, "I like C++ a lot", False),
        ("language:response_language", {"language": "de"}, "12345", True),
        ("language:response_language", {"language": "zh"}, "今天天气很好，我们一起去公园散步吧。", True),
        ("detectable_format:json_format", {}, "[" * 100_000, False),
        ("detectable_format:json_format", {}, "1" * 5000, True),
        ("format:options", {"options": "a), b), c), d)"}, "b)", True),
        ("format:options", {"options": "a), b), c), d)"}, "b", False),
        ("format:options", {"options": "I know or I don't know"}, "I don't know.", True),
        ("format:line_indent", {}, "a\n\n\n b", False),
        ("format:thesis", {}, "<em></em>", True),
        ("count:conjunctions", {"small_n": 3}, "And and and,", True),
        ("custom:csv_city", {}, "ID,Coun\rtry", False),
        ("custom:csv_quotes", {}, "\t\t\t\t", False),
        ("custom:date_format_list", {}, "1800-00-99, 1801-02-29", True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_edge_cases(id_, kwargs, answer, followed):
    assert constraint(id_, kwargs).check(answer).followed is followed


def test_the_two_sentence_splitters():
    text = "Mr. Li of Acme Inc. paid 3.50 in the U.S. But why?! Go.Now"
    assert sentences(text) == ("Mr. Li of Acme Inc. paid 3.50 in the U.S.", "But why?!", "Go.Now")
    assert sentences_by_rule(text) == ["Mr. Li of Acme Inc. paid 3.50 in the U.S.", "But why?", "!", "Go.", "Now"]
