"""The examples that benchmarks/feedback.py trains on, and its table."""

import runpy

import pytest

from tests.support.runs import ROOT


@pytest.mark.parametrize(
    ("name", "file"),
    [("routing", "clinc150/test.jsonl"), ("keywords", "clinc150/test.jsonl"), ("slots", "restaurants8k/test.json")],
)
def test_true_answers_pass_and_others_get_a_critique(reference_data, name, file):
    example = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    rows = example["rows"](reference_data / file)
    assert len(rows) >= 200
    grade = example.get("criticise", example["grade"])
    for row in rows:
        assert grade("", row["target"], row)[0] == 1
        for wrong in ("", f"{row['target']}, cars, work"):
            score, critique = grade("", wrong, row)
            assert 0 <= score < 1
            assert name != "routing" or row["target"] in critique


def test_the_table_gives_the_cost_of_reaching_the_baseline_s_best():
    report = runpy.run_path(str(ROOT / "benchmarks" / "feedback_report.py"))

    def curve(rollouts, *accuracies):
        step = {"golf/rollouts": rollouts, "golf/tokens": 10, "perf/cpu_s": 1}
        return report["curve_of"]([line for one in accuracies for line in (step, step | {"score": one})], "score")

    curves = {"grpo": [curve(32, 0.1, 0.2), curve(32, 0.1, 0.4)], "ours": [curve(8, 0.4, 0.5), curve(8, 0.3, 0.5)]}
    table = report["table"](curves, dict.fromkeys(curves, (1e-4, "cosine")))
    assert "| the same, to 0.30 | 128 / 40 / 4 | 16 / 20 / 2 |" in table
    assert "| 0.30 ± 1.27 | 0.50 ± 0.00 |" in table
