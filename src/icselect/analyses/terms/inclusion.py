"""How often each term is in the chosen model, over bootstrap resamples or over folds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.output.section import Section, Table
from icselect.ranking import tables

if TYPE_CHECKING:
    from icselect.ranking.criteria import Criterion

Choices = Mapping[tuple[str, ...], int]  # how often the chosen model had just these terms


def inclusion_section(
    key: str,
    terms: Sequence[str],
    choices: Mapping[Criterion, Choices],
    ranking: Criterion,
    count: int,
    of: str,
    remarks: Sequence[str],
) -> Section:
    """Out of `count`, which `of` says in words (Sauerbrei and Schumacher 1992)."""
    shares = {
        criterion.name: np.array([sum(n for held, n in own.items() if term in held) for term in terms])
        / count
        for criterion, own in choices.items()
    }
    order = np.argsort(-shares[ranking.name], kind="stable")
    table = Table(
        {"term": [terms[term] for term in order], **{name: own[order] for name, own in shares.items()}},
        formats=dict.fromkeys(shares, ".1%"),
        headings={criterion.name: criterion.heading for criterion in choices},
        shown=tables.terms_shown(len(terms)),
    )
    return Section(
        key,
        "Inclusion of the terms",
        [f"The share of {of} whose chosen model holds each term.", *remarks],
        table,
    )
