"""How often the 95% intervals reported after a search hold the true coefficient.

There are two strong terms, three weak ones (1, 1.5 and 2 standard errors from zero) and ten idle ones, all
correlated. A term that the chosen model lacks has, in that model, the interval [0, 0].

    python -m studies.search_intervals --problems 200
"""

import argparse

import numpy as np
import pandas as pd

import icselect as ics

N = 300
KINDS = {"strong": slice(0, 2), "weak": slice(2, 5), "idle": slice(5, 15)}
TERMS = [f"x{j}" for j in range(15)]
SCENARIOS = [
    ("continuous", "normal", "best", "prediction"),
    ("continuous", "normal", "best", "parsimony"),
    ("counts", "poisson", "stepwise", "prediction"),
    ("binary", "logit", "best", "prediction"),
]
SPREADS = {"normal": 1.0, "poisson": 0.8, "logit": 2.2}  # about √N times a coefficient's standard error
MEANS = {"normal": lambda eta: eta, "poisson": np.exp, "logit": lambda eta: 1 / (1 + np.exp(-eta))}


def sample(rng, family):
    x = rng.normal(size=(N, len(TERMS))) + 0.7 * rng.normal(size=(N, 1))
    slopes = np.array([6, -5, 1, 1.5, 2, *[0] * 10]) * SPREADS[family] / np.sqrt(N)
    mean = MEANS[family](0.2 + x @ slopes)
    draw = {"normal": rng.normal, "poisson": rng.poisson, "logit": lambda chance: rng.binomial(1, chance)}
    return pd.DataFrame(x, columns=TERMS).assign(y=draw[family](mean)), slopes, mean


def holds(table, truth):
    ends = table.reindex(TERMS, fill_value=0.0)
    return ((ends["low"] <= truth) & (truth <= ends["high"])).to_numpy()


def coverage(outcome, family, search, objective, problems, seed=0):
    rng, found, predictions = np.random.default_rng(seed), {"chosen": [], "summary": [], "averaged": []}, []
    for _ in range(problems):
        data, slopes, mean = sample(rng, family)
        result = getattr(ics, outcome)("y ~ .", data, families=[family], search=search, objective=objective)
        found["chosen"].append(holds(result.best.coefficients, slopes))
        found["summary"].append(holds(result.best.summary().parts[-1].frame(), slopes))
        found["averaged"].append(holds(result.coefficients, slopes))
        ends = result.predict(data[:20], se=True)
        predictions.append(np.mean((ends["low"] <= mean[:20]) & (mean[:20] <= ends["high"])))
    shares = {
        name: {kind: np.mean(np.array(own)[:, terms]) for kind, terms in KINDS.items()}
        for name, own in found.items()
    }
    return pd.DataFrame(shares).T, np.mean(predictions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=200)
    count = parser.parse_args().problems
    for scenario in SCENARIOS:
        table, predicted = coverage(*scenario, count)
        print(f"{', '.join(scenario[1:])}: averaged predictions {predicted:.1%}")
        print(table.to_string(float_format="{:.1%}".format), flush=True)
