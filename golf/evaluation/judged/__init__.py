"""Benchmarks that a language model judges. `runner.evaluate` runs one; docs/evaluation.md describes them.

Their rules were read in their authors' code. Not checked at the source are the data files but Arena-Hard v1's, the
official prompt files, the order of AlpacaEval's df_gamed.csv, Arena-Hard v2's judge_utils.py, Creative Writing's
averaging, WildBench's references and pairwise labels, and MT-Bench's token limit.
"""

#: Each one's module and class. They are named, so that listing them imports nothing.
BENCHMARKS = {
    "alpacaeval2": "alpaca_eval:AlpacaEval2",
    "arena_hard_v1": "arena_hard:ArenaHardV1",
    "arena_hard_v2": "arena_hard:ArenaHardV2",
    "creativewritingv3": "creative_writing:CreativeWriting",
    "mt_bench": "mt_bench:MTBench",
    "wildbench": "wildbench:WildBench",
    "wildbench_reward": "wildbench:WildBenchReward",
}
#: The ways to score. `authors` follows each benchmark's own paper, and stands in where `rlmt` lacks one.
PROTOCOLS = {
    "authors": BENCHMARKS,
    "rlmt": {
        "alpacaeval2": "rlmt:AlpacaEval2",
        "arena_hard_v2": "rlmt:ArenaHardV2",
        "creativewritingv3": "rlmt:CreativeWriting",
        "wildbench": "rlmt:WildBench",
        "wildbench_reward": "rlmt:WildBench",
    },
}
