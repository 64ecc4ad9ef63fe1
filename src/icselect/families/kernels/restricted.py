"""A kernel whose predictors are functions of fewer, or of other, predictors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Kernel, Predictors, Sketch
from icselect.families.numerics.jet import Jet, Value, compose, variable


@dataclass(frozen=True)
class Restricted(Kernel):
    """`kernel` at `restriction(predictors)`. The restriction is written in jets, for its derivatives."""

    kernel: Kernel
    predictors: tuple[str, ...]
    restriction: Callable[[Mapping[str, Jet]], Mapping[str, Jet]]

    @property
    def logarithmic(self) -> bool:  # type: ignore[override]
        return self.kernel.logarithmic

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        return self.kernel.bounds

    @property
    def atoms(self) -> tuple[float, ...]:  # type: ignore[override]
        return self.kernel.atoms

    def inner(self, eta: Predictors) -> dict[str, Value]:
        """The predictors of the kernel that is restricted."""
        return {name: jet.value for name, jet in self._inputs(eta, ()).items()}

    def _inputs(self, eta: Predictors, free: Free) -> Mapping[str, Jet]:
        return self.restriction({name: variable(name, eta, free) for name in eta})

    def _through(self, function: Callable[..., Jet], y: Floats, eta: Predictors, free: Free) -> Jet:
        inputs = self._inputs(eta, free)
        values = {name: jet.value for name, jet in inputs.items()}
        return compose(function(y, values, [name for name, jet in inputs.items() if jet.d]), inputs)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._through(self.kernel.log_density, y, eta, free)

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._through(self.kernel.log_sf, y, eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return self._through(self.kernel.log_cdf, y, eta, free)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        guess = self.kernel.start(sketch, fixed)
        return {name: guess.get(name, 0.0) for name in self.predictors if name not in fixed}

    def mean(self, eta: Predictors) -> Value:
        return self.kernel.mean(self.inner(eta))

    def variance(self, eta: Predictors) -> Value:
        return self.kernel.variance(self.inner(eta))

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.kernel.inverse_tail(log_p, self.inner(eta), upper)

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        return self.kernel.draw(rng, self.inner(eta), shape)
