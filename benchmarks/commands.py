"""Each command, and each option that runs an analysis, as a whole process.

The floor is a Python that only imports the libraries that a script for the job would need.
"""

import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import books as b
from benchmarks.harness import Case
from benchmarks.startup import python

SEVERITY = "severity {table} loss --deductible deductible --limit limit"
COUNTS = "counts {table} 'claims ~ value + region' --exposure years --families poisson,negbin"
PLAIN, FITTING, DRAWING = "numpy", "pandas, scipy.stats", "pandas, scipy.stats, matplotlib.figure"
COMMANDS = {
    "severity": (SEVERITY + " --save {folder}/saved.json", FITTING),
    "counts": (COUNTS, FITTING),
    "binary": ("binary {table} 'lapsed ~ value + region'", FITTING),
    "continuous": ("continuous {table} 'wage ~ value + region'", FITTING),
    "compare": ("compare {folder}/saved.json", PLAIN),
    "tradeoff": ("tradeoff --gain 7 --extra 2 --n 500", PLAIN),
    "families": ("families", PLAIN),
    "example": ("example claims", PLAIN),
}
OPTIONS = {
    "--json": (SEVERITY, FITTING),
    "--check": (SEVERITY, FITTING),
    "--goodness-of-fit --nsim 19": (SEVERITY, FITTING),
    "--versus negbin poisson": (COUNTS, FITTING),
    "--stability --nboot 20": (SEVERITY, FITTING),
    "--cross-validate": (COUNTS, FITTING),
    "--recovery --sizes 500 --recovery-nsim 20": (COUNTS, FITTING),
    "--var 0.99 --layers 5000xs5000": (SEVERITY, FITTING),
    "--interval 0.95 --interval-nboot 20": (SEVERITY, FITTING),
    "--predict {table}": (COUNTS, FITTING),
    "--coefficients": (COUNTS, FITTING),
    "--search all": (COUNTS, FITTING),
    "--by region": (SEVERITY, FITTING),
    "--plot survival={folder}/plot.png": (SEVERITY, DRAWING),
    "--save {folder}/result.xlsx": (SEVERITY, FITTING),
    "--save {folder}/report.html": (SEVERITY, DRAWING),
}


def cases() -> Iterator[Case]:
    jobs = [(name, command, floor, b.USUAL) for name, (command, floor) in COMMANDS.items()]
    jobs += [(*job[:3], b.LARGE) for job in jobs if "{table}" in job[1]]
    for option, (command, floor) in OPTIONS.items():
        name = f"{command.split()[0]} {option}".replace("{folder}/", "").replace("{table}", "new.csv")
        jobs.append((name, f"{command} {option}", floor, b.USUAL))
    with tempfile.TemporaryDirectory() as folder:
        for n in (b.USUAL, b.LARGE):
            b.table(n).drop(columns=b.SEARCHED).to_csv(Path(folder, f"{n}.csv"), index=False)
        for name, command, floor, n in jobs:
            words = (word.format(folder=folder, table=f"{folder}/{n}.csv") for word in shlex.split(command))
            title, tenth = (
                f"`icselect {name}`" + f", {rows:,} rows" * ("{table}" in command) for rows in (n, n // 10)
            )
            ours, peer = python("-m", "icselect", *words), python("-c", f"import {floor}")
            yield Case(
                title,
                ours,
                peer,
                f"`import {floor}`",
                memory=False,
                budget=0.1,
                tenth=tenth if n == b.LARGE else None,
            )
