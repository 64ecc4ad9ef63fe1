import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def people():
    rng, n = np.random.default_rng(3), 240
    grades = ["low", "medium", "high"]
    frame = pd.DataFrame(
        {
            "age": rng.uniform(18, 90, n),
            "x": rng.uniform(0.5, 12, n),
            "z": rng.normal(size=n),
            "k": rng.choice([4, 6, 8], n),
            "flag": rng.random(n) < 0.4,
            "region": rng.choice(["north", "south", "west"], n),
            "zip": rng.choice(["1010", "1020", "2030"], n),
            "grade": pd.Categorical(rng.choice(grades, n), grades, ordered=True),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "wait": pd.to_timedelta(rng.integers(1, 2000, n), "h"),
            "score": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "area (m²)": rng.uniform(20, 200, n),
            "dose µg": rng.uniform(1, 5, n),
        }
    )
    return frame.assign(end=frame.start + frame.wait, y=1 + 0.02 * frame.age + rng.normal(size=n))
