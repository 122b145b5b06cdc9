"""An algorithm of your own: imitate the answers that pass, and ask for fixes where none does.

golf train method=examples/own_algorithm.py:ImitateFixes method.focus=2
"""

from dataclasses import dataclass, replace

import golf


@golf.register_loss("focal")
def focal(rows: golf.LossInputs, focus: float):
    """Each token's negative log-likelihood, with less weight on those that the model already predicts."""
    return -((1 - rows.log_probs.detach().exp()) ** focus) * rows.log_probs


@dataclass
class ImitateFixes(golf.Refining):
    focus: float = 1.0  # set by method.focus, and passed on to the loss

    async def run(self, problem: golf.Problem, rollouts: golf.Rollouts) -> golf.Group:
        group = golf.Group(problem, await rollouts.attempt())
        if group.all_failed:
            await self.refine(group, rollouts)
        answers, origin = (group.refinements, "refinement") if group.refinements else (group.attempts, "attempt")
        for index in answers.passed:
            # It turns down, with a word for the reason, an answer that was cut off or only repeats its critique.
            if not isinstance(target := await self.make_target(group, answers, index, origin, rollouts), str):
                # Under the problem's own prompt, so that the model learns to answer without the feedback.
                group.rows.append(replace(golf.imitation(target, group), loss="focal"))
        return group
