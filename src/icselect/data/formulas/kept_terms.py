"""The terms that `keep` or `exclusive` names, found among those of a formula."""

from __future__ import annotations

from collections.abc import Sequence

from icselect.data.designs.columns import INTERCEPT
from icselect.data.formulas.parsing import RightSide, parse_right_side, term_name
from icselect.data.table import DataTable
from icselect.errors import InputError, did_you_mean


def find_terms(side: RightSide, texts: Sequence[str], table: DataTable, option: str) -> tuple[int, ...]:
    """Their places in the formula, however they are spelled: b:a for a:b, or g for C(g)."""
    names, found = [term_name(term) for term in side.terms], set()
    exact = [{operand.tree for operand in term} for term in side.terms]
    columns = [sorted([v.name for v in operand.variables] for operand in term) for term in side.terms]
    for text in texts:
        if text in names:
            found.add(names.index(text))
            continue
        unknown = InputError(
            f"`{option}` names {text!r}, which is not a term of the formula.{did_you_mean(text, names)} "
            f"Its terms are {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
        )
        try:
            terms = parse_right_side("1" if text == INTERCEPT else text, table).terms
        except InputError:
            raise unknown from None
        for term in terms:
            own = {operand.tree for operand in term}
            places = [place for place, other in enumerate(exact) if other == own]
            if not places and all(operand.is_column for operand in term):
                named = sorted([operand.variables[0].name] for operand in term)
                places = [place for place, other in enumerate(columns) if other == named]
            if len(places) != 1:
                raise unknown
            found.add(places[0])
    return tuple(sorted(found))
