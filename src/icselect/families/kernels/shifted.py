"""A kernel whose predictors are moved by amounts that depend on other predictors, or on the row's size."""

from collections.abc import Mapping
from dataclasses import dataclass

from icselect.families.kernels.kernel import SIZE, Sketch
from icselect.families.kernels.restricted import Restricted


@dataclass(frozen=True)
class Shifted(Restricted):
    """The restriction only adds to each predictor, so a start for the inner kernel can be moved back."""

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        known = {SIZE: sketch.mean_size, **fixed}
        inner = self.inner({**dict.fromkeys(self.predictors, 0.0), **known})
        guess = self.kernel.start(sketch, {name: float(inner[name]) for name in fixed})
        moved = self.inner({**guess, **known})
        return {name: 2 * value - float(moved[name]) for name, value in guess.items()}
