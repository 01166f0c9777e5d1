"""Optuna's TPE on a table: `tpe.py TABLE SEEDS BUDGET...` prints the best value for each budget and seed as JSON.

A suggestion that is no row of the table becomes the nearest row, and only distinct rows count as measurements.
"""

import json
import sys

import numpy as np
import optuna
from numpy.typing import NDArray

MOST_TRIALS = 120


def search(table: NDArray[np.float64], seed: int, budget: int) -> list[float]:
    """The values of the distinct rows that were tried, in order."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(table)
    options, values = shuffled[:, :-1].astype(bool), shuffled[:, -1]
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    choices: dict[str, optuna.distributions.BaseDistribution] = {
        str(index): optuna.distributions.CategoricalDistribution([False, True]) for index in range(options.shape[1])
    }
    tried: list[int] = []
    while len(tried) < budget:
        trial = study.ask(choices)
        distances = (options != [trial.params[name] for name in choices]).sum(axis=1)
        if trial.number >= MOST_TRIALS:
            # The sampler keeps repeating itself, so the rest of its budget goes to the nearest new rows.
            distances[tried] = len(choices) + 1
        row = int(distances.argmin())
        study.tell(trial, float(values[row]))
        if row not in tried:
            tried.append(row)
    return [float(value) for value in values[tried]]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    seeds, *budgets = map(int, sys.argv[2:])
    runs = [search(table, seed, max(budgets)) for seed in range(seeds)]
    print(json.dumps([[min(run[:budget]) for run in runs] for budget in budgets]))


if __name__ == "__main__":
    main()
