"""Whole processes: importing, asking for help, and going from a CSV file to the printed ranking."""

import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import icselect
from benchmarks.harness import Case

# Our name for each family that SciPy shares, and SciPy's.
SHARED_FAMILIES = {
    "exponential": "expon",
    "gamma": "gamma",
    "weibull": "weibull_min",
    "lognormal": "lognorm",
    "inverse_gaussian": "invgauss",
    "inverse_gamma": "invgamma",
    "inverse_weibull": "invweibull",
    "pareto": "lomax",
    "loglogistic": "fisk",
    "burr": "burr12",
    "inverse_burr": "burr",
    "generalized_pareto": "betaprime",
}

SCIPY_SCRIPT = """
import sys
import pandas as pd
from scipy import stats

losses = pd.read_csv(sys.argv[1])["loss"].to_numpy()
rows = []
for name in sys.argv[2:]:
    family = getattr(stats, name)
    parameters = family.fit(losses, floc=0)
    loglik = family.logpdf(losses, *parameters).sum()
    rows.append((name, loglik, 2 * (len(parameters) - 1) - 2 * loglik))
print(pd.DataFrame(rows, columns=["name", "loglik", "aic"]).sort_values("aic").to_csv(index=False), end="")
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cases():
    # pip compiled the peers when it installed them, but does not compile an editable install.
    compileall.compile_dir(Path(icselect.__file__).parent, quiet=1)
    floor = {
        "peer": python("-c", "import numpy"),
        "peer_name": "`import numpy`",
        "goal": 0.5,
        "memory": False,
    }
    yield Case("`import icselect`", python("-c", "import icselect"), **floor)
    yield Case("`icselect --help`", python("-m", "icselect", "--help"), **floor)
    yield Case("`icselect severity --help`", python("-m", "icselect", "severity", "--help"), **floor)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "claims.csv")
        losses = 3000 * np.random.default_rng(1).pareto(2.0, 2000) ** (1 / 1.5)
        np.savetxt(path, losses, fmt="%.2f", header="loss", comments="")
        command = ("-m", "icselect", "severity", path, "loss", "--families", ",".join(SHARED_FAMILIES))

        def logliks(printed, scipy_printed):
            ours = {
                model["name"]: model["loglik"] for model in json.loads(python(*command, "--json")())["models"]
            }
            theirs = dict(line.split(",")[:2] for line in scipy_printed.splitlines())
            return [ours[name] for name in SHARED_FAMILIES], [
                theirs[name] for name in SHARED_FAMILIES.values()
            ]

        yield Case(
            "P1 whole process: a CSV of 2,000 claims to the printed ranking",
            python(*command),
            python("-c", SCIPY_SCRIPT, path, *SHARED_FAMILIES.values()),
            "a pandas and SciPy script",
            goal=3,
            logliks=logliks,
            memory=False,
        )
