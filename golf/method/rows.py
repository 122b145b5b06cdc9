"""A round's graded samples as rows with advantages."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from golf.method.records import Round, Row, Scaffold


def sampled_rows(number: int, played: Round) -> dict[int, Row]:
    rows = {}
    for index, verdict in played.verdicts.items():
        sample = played.samples[index]
        rows[index] = Row(number, played.prompt, sample.tokens, verdict.score, 0.0, sample.log_probs, mask=sample.mask)
    return rows


def scaffold_row(scaffold: Scaffold, attempts: Round, candidates: Round) -> Row:
    return Row(
        0, attempts.prompt, scaffold.tokens, scaffold.score, 0.0, scaffold_prompt=candidates.prompt, mask=scaffold.mask
    )


def with_advantages(rows: Sequence[Row], divide_by_deviation: bool) -> list[Row]:
    scores = [row.score for row in rows]
    if len(set(scores)) < 2:  # exactly zero, with no rounding residue for the deviation to inflate
        return list(rows)
    mean = statistics.fmean(scores)
    scale = statistics.stdev(scores) + 1e-6 if divide_by_deviation else 1.0  # verl's epsilon
    return [replace(row, advantage=(row.score - mean) / scale) for row in rows]
