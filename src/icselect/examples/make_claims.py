"""Print the simulated claims listing: `python -m icselect.examples.make_claims > claims.csv`."""

import numpy as np

ALPHA, GAMMA, THETA = 1.4, 1.5, 3000.0
CLAIMS = 2000


def listing() -> str:
    rng = np.random.default_rng(1)
    losses = 2 * CLAIMS  # enough, once those under their deductibles are lost
    deductible = rng.choice([250, 500, 1000], losses, p=[0.4, 0.4, 0.2])
    limit = rng.choice([10_000, 25_000, 100_000, np.inf], losses, p=[0.2, 0.3, 0.3, 0.2])
    loss = THETA * (rng.random(losses) ** (-1 / ALPHA) - 1) ** (1 / GAMMA)
    year = rng.integers(2021, 2026, losses)
    region = rng.choice(["north", "east", "south", "west"], losses)
    lines = ["claim,year,region,loss,deductible,limit"]
    for number, row in enumerate(np.flatnonzero(loss > deductible)[:CLAIMS], start=1):
        cap = f"{limit[row]:.0f}" if np.isfinite(limit[row]) else ""
        amount = min(loss[row], limit[row])
        lines.append(f"C{number:04},{year[row]},{region[row]},{amount:.2f},{deductible[row]},{cap}")
    return "\n".join(lines)


if __name__ == "__main__":
    print(listing())
