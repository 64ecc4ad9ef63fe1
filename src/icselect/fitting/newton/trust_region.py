"""Which trial points are accepted, and how far the next may go."""

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.fitting.newton.runs import Ridges, RunState, Starts
from icselect.fitting.newton.step import Quadratic
from icselect.fitting.newton.tolerances import Tolerances


class TrustRegion(RunState):
    """Each run's best `point`, with its value and derivatives, and the `trial` to be evaluated next."""

    def __init__(self, starts: Starts, tolerances: Tolerances) -> None:
        count, size = starts.points.shape
        self.tolerances, self.number, self.storage = tolerances, np.arange(count), starts.storage
        self.free, self.unit, self.longest_step = starts.free, starts.unit, starts.longest_step
        self.point = self.trial = starts.points
        self.recent = starts.points  # a moving average of the points
        self.value = np.full(count, -np.inf)
        self.gradient, self.hessian = np.zeros((count, size)), np.zeros((count, *self.storage.shape(size)))
        self.relaxed = np.zeros(count, dtype=np.intp)  # the steps in a row that have lost ground
        # Whether the last trial was accepted, and whether it altered the curvature along Newton's step.
        self.improved = self.hessian_changing = np.zeros(count, dtype=bool)
        self.rounding: Floats | float = 0.0  # the error in the value that rounding the point causes
        self._base = starts.points  # where the next step starts: `point`, or a relaxed step's end
        self._radius = np.full(count, tolerances.first_radius)
        self._outside = np.zeros(count, dtype=np.intp)  # the trials that fell outside the domain
        self._fraction = np.ones(count)  # the share of the proposed step that is taken
        # The last step: its length in units, its promised and actual gains, and what became of it.
        self._length = self._promised = self._last_gain = np.zeros(count)
        self._poor = self._rejected = self._went_across = np.zeros(count, dtype=bool)
        self.ridges: Ridges | None = None  # once they are followed
        self._has_own_unit = bool((self.unit[:, 0] != 1).any())

    def keep(self, going: Ints) -> None:
        super().keep(going)
        if self.ridges is not None:
            self.ridges.keep(going)

    @property
    def diagonal(self) -> Floats:
        """Of the Hessians."""
        return self.storage.diagonal(self.hessian)

    def update(self, value: Floats, gradient: Floats, hessian: Floats) -> Quadratic:
        """Take in the objective at the trials, and give the quadratic model where the next step starts."""
        earlier, tol = self.hessian, self.tolerances
        if not self.free.all():
            np.copyto(gradient, 0.0, where=~self.free)
            np.copyto(hessian, 0.0, where=~self.storage.outer(self.free))
        gradient, hessian = self._judge_trials(value, gradient, hessian)
        if self.ridges is not None:
            hessian = self.ridges.hessian(gradient, hessian)
        model = Quadratic(gradient, hessian, self.free, tol, self.storage)
        if tol.steady_hessian:
            before = -self.storage.quadratic_form(earlier, model.newton)
            changed = np.abs(before - model.decrement) > tol.hessian_change * model.decrement
            self.hessian_changing = changed & (before != 0) & (model.decrement > tol.least_decrement)
        return model

    def _judge_trials(self, value: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
        """Accept each trial, follow it as a relaxed step, or reject it. Gives the derivatives at the base."""
        tol = self.tolerances
        valid = np.isfinite(value + gradient.sum(axis=1) + hessian.sum(axis=(1, 2)))
        gain = value - self.value
        if self._has_own_unit:  # the point may be huge beside its unit, as with timestamps
            steepness = np.sqrt(np.abs(self.diagonal[:, 0]))
            self.rounding = tol.point_rounding * np.abs(self.point).sum(axis=1) * steepness
        error = tol.sum_rounding * (np.abs(value) + tol.scale) + (self.rounding + tol.noise)
        better = valid & (gain >= -error)
        self.improved, self._poor = better, gain < tol.poor_gain * self._promised
        grown = np.where(self._poor, self._radius, np.maximum(self._radius, tol.growth * self._length))
        if better.all():  # the usual case, which needs no choosing by run
            self.point = self._base = self.trial
            self.value, self.gradient, self.hessian, self._radius = value, gradient, hessian, grown
            self.relaxed, self._fraction = 0 * self.relaxed, np.minimum(tol.shrinkage * self._fraction, 1.0)
            self._rejected = ~better
            return gradient, hessian

        # The watchdog: a slight loss is followed as a *relaxed* step, and then only while it shrinks fast.
        slight = gain > -tol.relaxed_loss * tol.scale - self._promised
        recovering = np.where(self.relaxed == 0, slight, gain > self._last_gain / tol.relaxed_recovery)
        relaxed = valid & ~better & recovering & (self.relaxed < tol.relaxed_steps)
        onward = better | relaxed
        self._last_gain, self.relaxed = gain, np.where(relaxed, self.relaxed + 1, 0)
        # A first rejection is blamed on the flat directions, and narrows the radius. A second, or a trial
        # outside the domain, shortens the whole step; but a run that is jammed against a barrier would crawl.
        self._outside = self._outside + ~valid
        narrowed = ~onward & (valid | (self._outside > tol.jammed_trials)) & ~self._rejected
        self._radius = np.where(better, grown, np.where(narrowed, self._length / tol.shrinkage, self._radius))
        factor = np.where(better, tol.shrinkage, np.where(relaxed | narrowed, 1, 1 / tol.shrinkage))
        self._fraction = np.minimum(self._fraction * factor, 1.0)
        self._rejected = np.where(relaxed, self._rejected, ~better)
        self._base = np.where(onward[:, None], self.trial, self.point)
        gradient = np.where(onward[:, None], gradient, self.gradient)
        hessian = np.where(onward[:, None, None], hessian, self.hessian)
        self.point = np.where(better[:, None], self.trial, self.point)
        self.value = np.where(better, value, self.value)
        self.gradient = np.where(better[:, None], gradient, self.gradient)
        self.hessian = np.where(better[:, None, None], hessian, self.hessian)
        return gradient, hessian

    def propose(self, model: Quadratic) -> None:
        """Set the next trials."""
        at_best = self.relaxed == 0
        radius = self._radius if at_best.all() else np.where(at_best, self._radius, self._length / 2)
        bounds = np.minimum(radius[:, None], self.longest_step) * self.unit
        # A poor gain or a wrong curvature suggests a curved ridge: step back onto it, but not twice running.
        off_ridge = (self._poor | (model.least_curvature < 0)) & ~self._went_across
        step, gain, self._went_across = model.step(bounds, off_ridge)
        taken = step * self._fraction[:, None]
        self.trial = self._base + (taken if self.ridges is None else self.ridges.follow(taken))
        self.recent = self.recent + self.tolerances.recency * (self.point - self.recent)
        self._length = np.where(at_best, np.abs(step / self.unit).max(axis=1), self._length)
        self._promised = np.where(at_best, gain * self._fraction, self._promised)
