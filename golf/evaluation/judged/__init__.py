"""Benchmarks that a language model judges. `runner.evaluate` runs one; docs/evaluation.md describes them."""

BENCHMARKS = (
    "alpacaeval2",
    "arena_hard_v1",
    "arena_hard_v2",
    "creativewritingv3",
    "mt_bench",
    "wildbench",
    "wildbench_reward",
)
