"""Reads the shape of a tidy answer, which math-verify blurs: lists with repeats, sets, pairs and intervals."""

import re

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|[(\[{}\]),;]")
_CONNECTIVE = re.compile(r",? ?(?:\\text ?\{ ?(?:or|and) ?\}|\b(?:or|and)\b) ?")
_SET_BUILDER = re.compile(r"\\\{ ?[a-z](?: ?\\in ?\\mathbb ?\{R\})? ?(?:\\mid|[|:]) ?(.*)\\\}")
_RELATION = re.compile(r"(<=?|>=?|\\[lg]eq?(?:slant)?(?![a-z]))")


def unordered_items(text: str) -> list[str] | None:
    """Returns the items of a set or a bare list. It is None for one value, a pair or an interval."""
    is_set = len(parts := _split(text)) == 1 and text.startswith(r"\{") and text.endswith(r"\}") and r"\cup" not in text
    return _split(text[2:-2]) if is_set else parts if len(parts) > 1 else None


def is_ordered(text: str) -> bool:
    """Whether it is a pair, a tuple or an interval."""
    return text[:1] in ("(", "[") and len(_split(text)) == 1 and len(_split(text[1:-1])) > 1


def as_intervals(text: str) -> tuple[str, str]:
    """Restates `x<1 or x>4` or `{x | 1<x<7}` as intervals, and names their variable. Other text has none."""
    conditions = _SET_BUILDER.sub(r"\1", text)
    found = [_interval(part) for part in re.split(r",? ?(?:\\text ?\{ ?or ?\}|\bor\b|\\lor)", conditions)]
    variables = {variable for _, variable in found}
    if len(variables) > 1 or "" in variables:
        return text, ""
    return r"\cup".join(interval for interval, _ in found), variables.pop()


def _interval(condition: str) -> tuple[str, str]:
    pieces = [piece.strip() for piece in _RELATION.split(condition)]
    terms, signs = pieces[::2], pieces[1::2]
    rising = {sign.startswith(("<", r"\l")) for sign in signs}
    places = [place for place, term in enumerate(terms) if re.fullmatch("[a-z]", term)]
    if len(rising) != 1 or len(places) != 1 or len(terms) > 3 or (len(terms) == 3 and places != [1]):
        return "", ""
    variable = terms[places[0]]
    if not rising.pop():
        terms, signs = terms[::-1], signs[::-1]
    if terms[0] == variable:
        terms, signs = [r"-\infty", *terms], ["<", *signs]
    elif terms[-1] == variable:
        terms, signs = [*terms, r"\infty"], [*signs, "<"]
    is_open = [sign in ("<", ">") for sign in signs]
    return f"{'[('[is_open[0]]}{terms[0]},{terms[2]}{'])'[is_open[1]]}", variable


def _split(text: str) -> list[str]:
    """Splits at the commas and connectives outside any bracket."""
    text, depth, cuts = _CONNECTIVE.sub(", ", text), 0, [-1]
    for token in _TOKEN.finditer(text):
        depth += (token[0][-1] in "([{" or token[0] == r"\begin") - (token[0][-1] in ")]}" or token[0] == r"\end")
        cuts += [token.start()] * (token[0] in ",;" and not depth)
    return [text[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]
