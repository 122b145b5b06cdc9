"""For a critique that states the result. A small model only copies it, and imitating the copies teaches guessing.

So an answer counts only if a calculation leads to that result, as in STaR's rationalisation (arXiv 2203.14465).
"""

import re
from itertools import islice

from golf.method.fixing import imitate_alone, stands_alone
from golf.method.records import Group, Round
from golf.method.rollouts import Rollouts

MOST_CUTS = 2  # that are graded for one problem
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,/]\d+)*")
_LONGEST_MARKUP = len(r" $\boxed{")  # between an equals sign and its result


def stated_number(attempts: Round) -> str | None:
    """Returns the first critique's last number that the prompt lacks."""
    known = set(_NUMBER.findall(" ".join(str(message["content"]) for message in attempts.messages)))
    return next((one for one in reversed(_NUMBER.findall(attempts.verdicts[0].feedback)) if one not in known), None)


async def stated_result(group: Group, rollouts: Rollouts) -> str | None:
    """Returns that number if the grader takes it for the whole answer."""
    if group.problem.multi_turn or not (number := stated_number(group.attempts)):
        return None
    rollouts.drawn.append(alone := await rollouts.grade([number]))
    return number if alone.passed else None


def calculation(text: str, result: str | None) -> str | None:
    """Returns the text up to where it first names the result, if an equation gives it there."""
    if not (found := next((one for one in _NUMBER.finditer(text) if one[0] == result), None)):
        return None
    before, _, markup = text[: found.start()].rpartition("=")
    return text[: found.end()] if _NUMBER.search(before) and len(markup) <= _LONGEST_MARKUP else None


def merely_copies(refinement: Round, attempts: Round) -> bool:
    number, text = stated_number(attempts), refinement.samples[0].text
    return number in _NUMBER.findall(text) and not calculation(text, number)


async def imitate_calculation(group: Group, refinements: Round, result: str, rollouts: Rollouts) -> bool:
    """Takes a refinement that works the result out, or else an answer that does, cut where it has the result."""
    group.refinements = refinements
    for index in refinements.passed:
        sample = refinements.samples[index]
        if calculation(sample.text, result) and not sample.truncated and stands_alone(refinements, index, group):
            imitate_alone(group, index, rollouts)
            return True
    cuts = (calculation(sample.text, result) for one in group.rounds for sample in one.samples)
    room = rollouts.settings.sampling.max_tokens - 1  # for the end of the turn
    fitting = (f"{cut}." for cut in cuts if cut and len(rollouts.chat.text_tokens(f"{cut}.")) <= room)
    for text in islice(fitting, MOST_CUTS):
        rollouts.drawn.append(cut := await rollouts.grade([text]))
        if cut.passed and stands_alone(cut, 0, group):
            group.targets = cut
            imitate_alone(group, 0, rollouts)
            return True
    return False
