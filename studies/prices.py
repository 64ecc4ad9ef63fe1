"""How near the recommended price is to the truth, and how often its interval holds it.

Losses are drawn from truths inside the catalogue and outside it, and priced at the defaults. The models' own
intervals are by the delta method, which is quicker than resampling and no wider.

    python -m studies.prices --problems 40
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import integrate, optimize, stats

import icselect as ics

SIZES = (300, 3000)
LEVEL = 0.99


@dataclass(frozen=True)
class Truth:
    """A mixture of SciPy distributions."""

    inside: bool
    parts: tuple[tuple[float, object], ...]

    def sf(self, x):
        return sum(share * part.sf(x) for share, part in self.parts)

    def isf(self, chance):
        return np.exp(optimize.brentq(lambda y: self.sf(np.exp(y)) - chance, 0, 30))

    def draw(self, size, rng):
        counts = rng.multinomial(size, [share for share, _ in self.parts])
        return np.concatenate(
            [part.rvs(size=n, random_state=rng) for n, (_, part) in zip(counts, self.parts, strict=True)]
        )

    def figures(self):
        """The layer from the 99th to the 99.9th percentile, and the true mean, VaR and cost of that layer."""
        low, high = self.isf(1 - LEVEL), self.isf(0.001)
        mean = sum(share * part.mean() for share, part in self.parts)
        return (high - low, low), np.array([mean, low, integrate.quad(self.sf, low, high, limit=200)[0]])


def mixture(inside, *parts):
    return Truth(inside, parts)


BODY = stats.lognorm(0.9, scale=1000)
TRUTHS = {
    "lognormal": mixture(True, (1, stats.lognorm(1.4, scale=1000))),
    "gamma": mixture(True, (1, stats.gamma(1.5, scale=1000))),
    "burr": mixture(True, (1, stats.burr12(1.5, 1.4, scale=2000))),
    "pareto": mixture(True, (1, stats.lomax(2.5, scale=3000))),
    "2% Pareto contamination": mixture(False, (0.98, BODY), (0.02, stats.pareto(1.6, scale=10_000))),
    "1.5% of large losses": mixture(False, (0.985, BODY), (0.015, stats.lognorm(0.7, scale=60_000))),
    "spikes": mixture(
        False,
        (0.25, stats.uniform(1128, 1e-6)),
        (0.15, stats.uniform(1204, 1e-6)),
        (0.6, stats.lognorm(1.5, scale=900)),
    ),
    "heavy splice": mixture(
        False, (0.9, stats.truncweibull_min(2, 0, 2, scale=1500)), (0.1, stats.pareto(1.5, scale=3000))
    ),
    "light splice": mixture(
        False, (0.95, stats.truncpareto(1.0, 20, scale=500)), (0.05, stats.expon(10_000, 3000))
    ),
}


def sample(truth, layer, true, size, seed):
    """A record for each figure."""
    result = ics.severity(truth.draw(size, np.random.default_rng([seed, size])))
    table = result.quantities(var=LEVEL, layers=[layer], interval=0.95, nboot=0)
    for figure, name, value in zip(("mean", "var", "layer"), table.attrs["figures"], true, strict=True):
        record = {"figure": figure, "replaced": table.attrs["sources"][name] != "average"}
        for row in ("averaged", "recommended"):
            estimate, low, high = table.loc[row, [name, f"{name}_low", f"{name}_high"]]
            # An infinite mean counts as an error of 100%, so that it neither vanishes nor swamps the rest.
            error = abs(estimate / value - 1) if np.isfinite(estimate) else 1.0
            record |= {f"{row} covers": low <= value <= high, f"{row} error": error}
        yield record | {"high / truth": high / value}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=40, help="samples of each truth at each size")
    parser.add_argument("--seed", type=int, default=0, help="that of the first sample")
    arguments = parser.parse_args()
    records = []
    for name, truth in TRUTHS.items():
        layer, true = truth.figures()
        for size in SIZES:
            for seed in range(arguments.seed, arguments.seed + arguments.problems):
                place = {"inside": truth.inside, "truth": name, "n": size}
                records += [place | record for record in sample(truth, layer, true, size, seed)]
    found = pd.DataFrame(records)
    summary = dict.fromkeys(found.columns[4:], "mean") | {"high / truth": "median"}
    for keys in (["truth", "n", "figure"], ["truth"], ["inside", "figure"]):
        table = found.groupby(keys, sort=False).agg(summary)
        table["error ratio"] = table["recommended error"] / table["averaged error"]
        print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
