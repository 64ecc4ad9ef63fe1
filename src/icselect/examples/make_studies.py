"""Write the simulated tables of the worked studies: `python -m icselect.examples.make_studies FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def visits() -> dict[str, pd.DataFrame]:
    rng, clinics, patients = np.random.default_rng(1), 30, 600
    clinic, age = np.sort(rng.integers(clinics, size=patients)), rng.integers(20, 86, patients)
    coached, years = rng.random(patients) < 0.5, rng.uniform(0.5, 2, patients).round(2)
    log_rate = 1 + 0.015 * (age - 50) - 0.3 * coached + rng.normal(0, 0.4, clinics)[clinic]
    columns = {
        "clinic": [f"K{number + 1:02}" for number in clinic],
        "age": age,
        "sex": rng.choice(["female", "male"], patients),
        "care": np.where(coached, "coached", "usual"),
        "years": years,
        "visits": rng.poisson(years * np.exp(log_rate) * rng.gamma(4, 1 / 4, patients)),
    }
    return {"visits": pd.DataFrame(columns)}


def survey() -> dict[str, pd.DataFrame]:
    rng, size = np.random.default_rng(2), 900
    age, degree = rng.integers(18, 81, size), rng.random(size) < 0.4
    leaning = -0.03 * (age - 45) + 0.7 * degree + rng.logistic(size=size)
    columns = {
        "district": [f"D{number + 1:02}" for number in np.arange(size) // 15],
        "weight": np.where(age < 35, 1.6, 0.8) * rng.choice([0.75, 1, 1.25], size),
        "age": age,
        "degree": np.where(degree, "yes", "no"),
        "tenure": rng.choice(["owner", "tenant"], size),
        "view": np.array(["against", "neutral", "for"])[np.digitize(leaning, [-0.6, 0.7])],
    }
    return {"survey": pd.DataFrame(columns).round(2)}


def motor() -> dict[str, pd.DataFrame]:
    rng, size = np.random.default_rng(3), 6000
    age, area = rng.integers(18, 81, size), rng.choice(3, size, p=[0.25, 0.35, 0.4])
    years = np.minimum(rng.uniform(0.1, 2, size), 1).round(2)
    rate = 0.15 * np.array([1.5, 0.8, 1])[area] * np.select([age <= 25, age > 60], [2, 0.8], 1)
    policies = pd.DataFrame({"age": age, "area": np.array(["city", "rural", "town"])[area], "years": years})
    policies["claims"] = rng.poisson(rate * years)
    claimed = np.repeat(np.arange(size), policies["claims"])
    costs = rng.gamma(1.5, 1 / 1.5, len(claimed)) * 1800 * np.array([0.85, 1.3, 1])[area[claimed]]
    claims = policies.iloc[claimed, :2].assign(cost=costs.round(2))
    return {"motor_policies": policies, "motor_claims": claims}


if __name__ == "__main__":
    for name, table in (visits() | survey() | motor()).items():
        table.to_csv(Path(sys.argv[1]) / f"{name}.csv", index=False, lineterminator="\n")
