"""Multiple choice: the options that a question offers, and the letters that a reference or an answer names."""

import re
from collections.abc import Mapping
from string import ascii_uppercase

from golf.tasks.math.notation import MAX_ANSWER_CHARACTERS, plain_text, quantity, tidy

_LABEL = re.compile(r"(?<![\w^_])(?:\(([A-Za-z])\)|(?<!\()([A-Z])(?:\)|[.:](?=\s)))")
_LABELLED = re.compile(r"(?:\(([A-Za-z])\)[.:]?|([A-Z])(?:[).:]|$)) ?(.*)")
# A capital on its own, but for a variable in a formula and the words of "A dog" and "I think".
_CAPITAL = re.compile(r"(?<![A-Za-z\d\\^_])(?![AI] (?!(?:or|and)\b)[a-z])[A-Z](?![A-Za-z\d'^_]| ?=)")
_DOUBT = re.compile(r"\b(?:or|not|neither|never|wrong|incorrect|false|except|oder|nicht|ou|pas|no)\b|n't|[不或/?]")
_LIST_OF_LETTERS = re.compile(r"(?:(?i:option|choice)s? )?\(?[A-Z]\)?(?:(?:[,;&]? ?|,? and )\(?[A-Z]\)?)*")


def options_offered(question: str) -> dict[str, str]:
    """Returns the text of each option, by its letter. The last run of labels that starts at A counts."""
    runs: list[list[re.Match[str]]] = [[]]
    for label in _LABEL.finditer(question):
        position = ord((label[1] or label[2]).upper()) - ord("A")
        if position == len(runs[-1]):
            runs[-1].append(label)
        elif position == 0:
            runs.append([label])
    labels = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [label.start() for label in labels[1:]] + [len(question)]
    return {
        (label[1] or label[2]).upper(): _option(question[label.end() : end])
        for label, end in zip(labels, ends, strict=False)
    }


def reference_letters(text: str, options: Mapping[str, str]) -> frozenset[str]:
    """Unless the question offers them, several capitals are a formula, and so is one past J."""
    if labelled := re.fullmatch(r"\(([A-Z])\)(?: [^-+*/=^(].*)?", text):
        return frozenset(labelled[1])
    letters = _listed(text)
    is_offered = letters <= options.keys() or (len(letters) == 1 and max(letters) <= "J")
    return letters if is_offered else frozenset()


def letters_chosen(answer: str, options: Mapping[str, str]) -> frozenset[str]:
    """Returns none for an answer that doubts, or that gives one option's letter with another's text."""
    text, offered = plain_text(tidy(answer)), frozenset(options or ascii_uppercase)
    if (letters := _listed(text.upper() if len(text.strip("()")) == 1 else text)) and letters <= offered:
        return letters
    labelled = _LABELLED.fullmatch(text)
    if labelled and (described := _letters_for(labelled[3], options)):
        return described & {(labelled[1] or labelled[2]).upper()}
    if len(described := _letters_for(text, options)) == 1:
        return described
    return frozenset() if _DOUBT.search(text) else offered.intersection(_CAPITAL.findall(text))


def opening_choice(response: str, options: Mapping[str, str]) -> str:
    """Returns the first line if it is one option and nothing else, as in "B" or "B. iron"."""
    line = response.strip().partition("\n")[0][:MAX_ANSWER_CHARACTERS]
    labelled = _LABELLED.fullmatch(plain_text(tidy(line)))
    lists_more = re.search(r"\n\W*[A-Z][).:] ", response.strip())
    return line if labelled and not lists_more and (not labelled[3] or _letters_for(labelled[3], options)) else ""


def _listed(text: str) -> frozenset[str]:
    if not _LIST_OF_LETTERS.fullmatch(text):
        return frozenset()
    letters = re.findall("[A-Z]", re.sub("^(?i:option|choice)", "", text))
    return frozenset(letters if len(set(letters)) == len(letters) else ())


def _letters_for(value: str, options: Mapping[str, str]) -> frozenset[str]:
    """Returns the letters of the options whose text is this value."""
    return frozenset(letter for letter, text in options.items() if text and _meaning(text) == _meaning(value))


def _meaning(text: str) -> object:
    read = quantity(text[:MAX_ANSWER_CHARACTERS])
    return (read.number, read.unit) if read.number else plain_text(read.value).replace(" ", "").casefold()


def _option(text: str) -> str:
    line = text.lstrip("}$* \n").partition("\n")[0][:MAX_ANSWER_CHARACTERS]
    return tidy(re.sub(r"\\[a-z]+ ?\{ ?$", "", line))
