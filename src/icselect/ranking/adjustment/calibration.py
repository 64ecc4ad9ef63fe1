"""The rule that decides whether a ranking is adjusted and its errors robust, and the adjusted scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from icselect.arrays import Flags, Floats
from icselect.fitting import Errors
from icselect.output import wording
from icselect.ranking.adjustment.adjustment import LEAST_DF, Adjustment
from icselect.ranking.adjustment.design_effects import (
    LEAST_EFFECT,
    DesignEffects,
    design_effect_of_difference,
    mean_design_effect,
    term_columns,
)
from icselect.ranking.adjustment.misspecification import varies_more
from icselect.ranking.adjustment.overdispersion import pearson_c_hat
from icselect.ranking.candidates import Candidates, Scorecard
from icselect.ranking.criteria import ADJUSTED, Aim
from icselect.ranking.fits.fit import Fit, ResponseModel

_ONE_UNIT = 1.5  # degrees of freedom, below which a term rests on one or two clusters
_PLAIN_AS_ASKED = (
    "{} is the plain one, as asked, and may overstate the evidence, since {}: leave out `criterion` to "
    "adjust it."
)


def calibrated(
    fits: Sequence[Fit], aim: Aim, errors: Errors | None, remarks: Sequence[str] = ()
) -> Candidates:
    """These fits, ranked under the rule."""
    terms = list(dict.fromkeys(term for fit in fits for term in fit.terms))
    differ = len({frozenset(fit.terms) for fit in fits if fit.status != "failed"}) > 1
    calibration = Calibration.of(fits, terms, aim, errors, differ)
    fits = [fit.with_errors(calibration.errors, calibration.c_hat) for fit in fits]
    if calibration.effects is None:
        return Candidates(fits, calibration.aim, remarks=[*remarks, *calibration.remarks])
    held = np.array([[term in fit.terms for term in terms] for fit in fits], dtype=bool)
    scorecard = Scorecard.of(fits)
    adjustment = calibration.adjustment(scorecard, fits[0].n, held, [fit.response_model for fit in fits])
    return Candidates(fits, aim, scorecard, [*remarks, *calibration.remarks], adjustment)


@dataclass(frozen=True)
class _Rival:
    """Another family, transformation or set of random effects, beside the reference's."""

    effect: float  # the design effect of the difference in log-likelihood
    extra: int  # its further parameters

    @property
    def excess(self) -> float:
        return self.extra * (self.effect - 1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What the rule found. It looks at the leading family's largest fit, so a search can ask beforehand."""

    aim: Aim  # with ĉ, under a quasi-likelihood criterion
    errors: Errors | None = None
    remarks: tuple[str, ...] = ()
    effects: DesignEffects | None = None  # where the ranking is to be adjusted
    cause: str = ""
    df: int = 0
    rivals: Mapping[ResponseModel, _Rival] = field(default_factory=dict)

    @classmethod
    def of(
        cls, fits: Sequence[Fit], terms: Sequence[str], aim: Aim, errors: Errors | None, differ: bool
    ) -> Calibration:
        """`terms` are those of all the candidates, and `differ` says whether they differ in them."""
        fitted = [fit for fit in fits if fit.status != "failed"]
        if fitted and aim.criterion.c_hat is not None:
            return cls._quasi(max(fitted, key=lambda fit: (fit.k, fit.loglik)), aim, errors)
        if not fitted or not all(fit.has_rows for fit in fitted):
            return cls(aim, errors)
        designed = [fit for fit in fitted if fit.dataset.observations.cluster is not None]
        if not designed and any(map(_has_random_effects, fitted)):  # the effects model the dependence
            return cls(aim, errors)
        if not (designed or differ) or (aim.named and errors is not None and not designed):
            return cls(aim, errors)
        # The leading family's fits come first, and within a family the largest.
        leading = min(designed or fitted, key=lambda fit: fit.aic).response_model
        pool = sorted(
            designed or fitted, key=lambda fit: (fit.response_model != leading, -round(fit.loglik, 4), -fit.k)
        )
        reference = pool[0]
        if designed:
            cause = _design_in_words(reference)
        elif _spare_rows(reference) >= LEAST_DF and varies_more(reference):
            cause, errors = f"the coefficients vary more than {reference.family} says", errors or "robust"
        else:
            return cls(aim, errors)
        if aim.named:
            allows = aim.criterion.needs_rows or len(fitted) == 1
            return cls(aim, errors, () if allows else (_PLAIN_AS_ASKED.format(aim.label, cause),))
        effects = DesignEffects.of(reference, pool[1:], terms, LEAST_EFFECT if designed else 1.0)
        largest = {fit.response_model: fit for fit in reversed(pool) if fit.response_model != leading}
        rivals = {key: _rival(fit, reference) if designed else _Rival(1.0, 0) for key, fit in largest.items()}
        return cls(aim, errors, (), effects, cause, reference.estimate.sandwich.df, rivals)

    @classmethod
    def _quasi(cls, largest: Fit, aim: Aim, errors: Errors | None) -> Calibration:
        c_hat, source = aim.c_hat, "as given"
        if c_hat is None:
            c_hat, source = pearson_c_hat(largest), f"Pearson's, from {largest.name}"
        remark = f"The overdispersion c-hat is {c_hat:.4g} ({source})"
        remark += ", and counts as a parameter." if c_hat >= 1 else ", and is taken as 1."
        return cls(aim.with_c_hat(c_hat), errors, (remark,))

    @property
    def c_hat(self) -> float:
        return self.aim.criterion.c_hat or 1.0

    def adjustment(
        self, card: Scorecard, n: int, held: Flags, response_models: Sequence[ResponseModel]
    ) -> Adjustment:
        """For models with these (models, terms) flags.

        The trace penalty settles the leader. A model's distance behind it is then divided by the design
        effect of what the two differ in, which puts it on the scale on which Raftery's grades hold.
        """
        assert self.effects is not None
        keys, rivals = list(self.rivals), self.rivals.values()
        codes = {key: code for code, key in enumerate(keys)}
        is_rival = np.array([codes.get(own, -1) for own in response_models])[:, None] == np.arange(len(keys))
        distinct, places = np.unique(held, axis=0, return_inverse=True)
        excess = self.effects.excess(distinct)[places]
        excess += is_rival @ np.array([rival.excess for rival in rivals], dtype=float)
        scores, inflation, df = {}, 1.0, self.df
        for plain, adjusted in ADJUSTED.items():
            traced = plain.score(card.loglik, card.k + excess, n)
            leader = int(np.nanargmin(traced))
            behind = traced - traced[leader]
            scales = self._scales(float(plain.penalty(1, n)), leader, behind, held, is_rival)
            scores[adjusted] = traced[leader] + behind / scales
            if plain == self.aim.criterion:
                rival = _nearest_rival(leader, behind / scales, scales, held)
                inflation = float(scales[rival])
                if (self.effects.dfs[held[rival] != held[leader]] < _ONE_UNIT).any():
                    df = 1
        return Adjustment(self.cause, inflation, df, scores, excess)

    def _scales(self, charge: float, leader: int, behind: Floats, held: Flags, is_rival: Flags) -> Floats:
        """Each model's design effect beside the leader.

        Where they differ in several things, it is the harmonic mean that divides each one's share of the
        distance by its own effect. So a term within clusters is not diluted by one between them.
        """
        assert self.effects is not None
        of_terms, term_effects = self.effects.shares(held[leader], charge)
        rival_effects = np.array([rival.effect for rival in self.rivals.values()])
        nearest = [np.fmin.reduce(behind[own], initial=np.inf) for own in is_rival.T]
        shares = np.concatenate([of_terms, np.nan_to_num(nearest, posinf=0) + 1e-9 * rival_effects])
        effects = np.concatenate([term_effects, rival_effects])
        differences = np.hstack([held ^ held[leader], is_rival ^ is_rival[leader]])
        scaled = differences @ (shares / effects)
        return np.divide(differences @ shares, scaled, out=np.ones(len(held)), where=scaled > 0)


def _nearest_rival(leader: int, behind: Floats, scales: Floats, held: Flags) -> int:
    """The nearest model with other terms, or failing that with another family, or else the leader itself."""
    for rivals in ((held != held[leader]).any(axis=1), scales != 1):
        places = np.flatnonzero(rivals & ~np.isnan(behind))
        if len(places):
            return int(places[behind[places].argmin()])
    return leader


def _has_random_effects(fit: Fit) -> bool:
    return any(side.random for side in fit.dataset.request.sides)


def _spare_rows(fit: Fit) -> float:
    """The degrees of freedom that a sandwich would have. A row of several trials is one unit."""
    rows = fit.estimate.observations
    return float(rows.row_weights.sum()) * fit.n / rows.n - fit.k


def _rival(fit: Fit, reference: Fit) -> _Rival:
    ours, theirs = fit.dataset, reference.dataset
    aligned = ours is theirs or (
        not (ours.sampled or theirs.sampled)
        and np.array_equal(ours.given.y, theirs.given.y)
        and np.array_equal(ours.positions, theirs.positions)
    )
    # Separate calls may hold the rows in different orders, and then only the coefficients can tell.
    effect = (
        design_effect_of_difference(reference.estimate, fit.estimate)
        if aligned
        else mean_design_effect(reference.estimate)
    )
    shapes = [own.k - sum(map(len, term_columns(own).values())) for own in (fit, reference)]
    return _Rival(effect, shapes[0] - shapes[1])


def _design_in_words(fit: Fit) -> str:
    options, parts = fit.dataset.request.options, []
    if "sampling_weights" in options:
        parts.append("have sampling weights")
    if "cluster" in options:
        parts.append(f"come in {fit.estimate.sandwich.units:,} clusters")
    if "strata" in options:
        parts.append("were drawn within strata")
    return f"the rows {wording.listed(parts)}"
