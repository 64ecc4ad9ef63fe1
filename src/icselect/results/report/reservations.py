"""What a result does not establish, as far as that depends on the result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.check import CheckDetails
from icselect.output.section import show
from icselect.output.wording import threshold

if TYPE_CHECKING:
    from icselect.analyses.findings import Findings
    from icselect.data.observations import Observations
    from icselect.ranking.candidates import Candidates

ONLY_CANDIDATES = (
    "That the chosen model is true. A criterion only orders the candidates that it is given, and a better "
    "one may not be among them."
)
INDEPENDENCE = (
    "That the rows are independent, apart from any clusters or random effects that were named, or that the "
    "future will be like them. The ranking assumes the first, and any forecast the second."
)


def reservations(candidates: Candidates, findings: Findings) -> Iterator[str]:
    verdict = candidates.verdict
    yield ONLY_CANDIDATES
    if verdict.model is None:
        return
    check = findings.details(CheckDetails)
    if check is not None and check.adequate.get(verdict.model):
        yield (
            f"That {verdict.model} fits in every respect. The check looks at a few statistics, and with "
            "little data it finds only gross misfit."
        )
    else:
        yield f"That {verdict.model} fits. It has not passed a simulation check."
    if verdict.close:
        yield f"That {verdict.model} is better than {verdict.runner_up}. So close a margin settles nothing."
    elif verdict.runner_up is not None and "stability" not in findings:
        yield "That another sample would give the same choice. No resampling was run."
    if verdict.conflict:
        yield "That the choice holds under another objective. AIC and BIC choose different models here."
    if candidates.best.terms:
        yield "That any term is a cause. The coefficients describe associations in these data."
    if len(candidates) > 1 and candidates.best.estimates:
        how = ", by a search over its terms" if "search" in findings else ""
        yield (
            "That a model's own intervals are wide enough. They take the model as given, although it was "
            f"chosen on the same data{how}."
        )
    if candidates.best.has_rows and candidates.dataset.observations.support.of_amounts:
        yield _beyond(candidates.dataset.outline(next(iter(candidates.dataset.models.values()))))
    yield INDEPENDENCE


def _beyond(rows: Observations) -> str:
    lowest = 0.0 if rows.truncated_below is None else float(np.min(rows.truncated_below))
    outside = (f"below {threshold(lowest)} or " if lowest > 0 else "") + f"above {show(float(rows.y.max()))}"
    return (
        f"Anything about values {outside}. The data have none there, and models that fit them equally "
        "well can differ widely."
    )
