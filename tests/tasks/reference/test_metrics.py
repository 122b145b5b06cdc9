import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sacrebleu.metrics.bleu import BLEU

from benchmarks.arena_hard import prompts_and_answers
from golf.tasks.reference.overlap import Bleu, rouge_l, words_of
from golf.tasks.reference.settings import TOKENIZERS, BleuSettings
from tests.tasks.reference.support import scores

PIECES = [
    "a",
    "b",
    "The",
    "3",
    "14",
    ".",
    ",",
    "-",
    "'",
    "(",
    "&amp;",
    "<skipped>",
    "é",
    "猫",
    " ",
    " ",
    " ",
    "\n",
    "\t",
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
sentences = st.lists(st.sampled_from("abc"), min_size=1, max_size=12).map(" ".join)


@pytest.mark.parametrize(
    ("answer", "references", "bleuberi", "sacrebleu"),
    [
        ("the cat sat on the mat", ["the cat sat on the mat"], 1.0, 1.0),
        ("the cat sat on a mat.", ["the cat sat on the mat."], 0.594604, 0.591546),
        ("the cat sat", ["the cat sat on the mat"], 0.367879, 0.367879),
        ("The Cat, sat!", ["the cat, sat!"], 0.508133, 0.494923),
        ("dogs bark loudly", ["the cat sat"], 0.451801, 0.0),
        ("x", ["y"], 0.840896, 0.0),
        ("the cat sat on the mat", ["a cat", "the cat sat on the mat today ok"], 1.0, 0.716531),
    ],
)
def test_known_scores(answer, references, bleuberi, sacrebleu):
    assert scores(references, answer, bleu={"as_published": True}) == pytest.approx([bleuberi], abs=1e-6)
    assert scores(references, answer) == pytest.approx([bleuberi if sacrebleu else 0], abs=1e-6)
    assert scores(references, answer, bleu={"variant": "sacrebleu"}) == pytest.approx([sacrebleu], abs=1e-6)


@given(texts)
@example("well-\nknown 3. 14,5 .5 a..b 1-2 x -\n y")
def test_tokenising_word_by_word_equals_13a(text):
    assert Bleu(BleuSettings(as_published=True)).tokens(text) == BLEU().tokenizer(text.rstrip()).split()


@pytest.mark.parametrize(
    ("reference", "close", "unrelated"),
    [
        ("猫坐在垫子上。", "猫坐在椅子上。", "今天天气很好。"),
        ("猫がマットの上に座っている", "猫がいすの上に座っている", "明日は雨でしょう"),
        ("แมวนั่งอยู่บนเสื่อ", "แมวนั่งอยู่บนโต๊ะ", "พรุ่งนี้ฝนจะตก"),
        ("Paris.", "It is Paris.", "Rome."),
    ],
)
def test_answers_are_told_apart_without_spaces_and_in_short_texts(reference, close, unrelated):
    same, near, far = (scores([reference], answer)[0] for answer in (reference, close, unrelated))
    assert same == 1 > near > far + 0.2


@given(
    st.one_of(texts, sentences),
    st.lists(st.one_of(texts, sentences), min_size=1, max_size=4),
    st.sampled_from(["add-k", "exp", "floor", "none"]),
    st.sampled_from(TOKENIZERS),
    st.integers(1, 5),
)
@example("a a a b", ["a a a c", "a a", "a b"], "none", "13a", 2)
def test_every_setting_agrees_with_sacrebleu(answer, references, smoothing, tokenizer, order):
    theirs = BLEU(tokenize=tokenizer, smooth_method=smoothing, max_ngram_order=order, effective_order=True)
    ours = Bleu(BleuSettings("sacrebleu", order, tokenizer, smoothing))
    assert ours.scores([answer], references) == pytest.approx([theirs.sentence_score(answer, references).score / 100])


def test_order_and_brevity_change_the_default():
    references = ["a b", "a b c d e"]
    assert scores(references, "a b c x", bleu={"order": 1}) == pytest.approx([4 / 5])
    closest = scores(references, "a b c x", bleu={"order": 1, "brevity": "closest"})
    assert closest == pytest.approx([4 / 5 * math.exp(1 - 5 / 4)])
    assert scores(references, "a", bleu={"brevity": "none"}) == [1.0]


def test_rouge_and_its_harmonic_mean_with_bleu():
    references, answer = ["dogs bark", "The cat sat on the mat."], "The cat sat on a mat."
    assert scores(references, answer, rewards=["rouge"]) == pytest.approx([5 / 6])
    expected = 2 / (1 / 0.594604 + 6 / 5)
    assert scores(references, answer, "no", rewards=["bleu_rouge_f1"]) == pytest.approx([expected, 0], abs=1e-6)


@pytest.mark.parametrize(("answer", "reference"), [("кот спит", "кот ест"), ("猫睡", "猫吃")])
def test_rouge_reads_other_scripts(answer, reference):
    assert scores([reference], answer, rewards=["rouge"]) == [0.5]


@given(st.text("abAB1_ ,-\n", max_size=30), st.lists(st.text("abAB1_ ,-\n", max_size=30), min_size=1, max_size=3))
def test_rouge_agrees_with_google_on_ascii(answer, references):
    scorer = pytest.importorskip("rouge_score.rouge_scorer").RougeScorer(["rougeL"])
    expected = scorer.score_multi(references, answer)["rougeL"].fmeasure
    assert rouge_l(words_of(answer), [words_of(text) for text in references]) == pytest.approx(expected)


def test_real_answers_agree_with_sacrebleu(reference_data):
    theirs, ours = BLEU(smooth_method="add-k", effective_order=True), Bleu(BleuSettings("sacrebleu"))
    for _, (answer, *references) in prompts_and_answers(reference_data / "arena_hard"):
        assert ours.scores([answer], references) == pytest.approx(
            [theirs.sentence_score(answer, references).score / 100]
        )
