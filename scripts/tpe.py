"""Optuna's TPE as a baseline for the tuner. The study in tests/simulation/study/tuning runs it.

Each line of input is a JSON object, and is answered by a line with the next candidate to try, as
an index into each axis:

    {"seed": 1, "axes": [{"size": 4, "ordered": true}]}   starts a search
    {"score": 12.5}                                       the score of the last candidate
"""

import json
import sys
from typing import TypedDict

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution


class Axis(TypedDict):
    size: int
    ordered: bool


def distribution(axis: Axis) -> BaseDistribution:
    if axis["ordered"]:
        return IntDistribution(0, axis["size"] - 1)
    return CategoricalDistribution(range(axis["size"]))


class Search:
    def __init__(self, seed: int, axes: list[Axis]) -> None:
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.space = {str(place): distribution(axis) for place, axis in enumerate(axes)}
        self.trial = self.study.ask(self.space)

    def tell(self, score: float) -> None:
        self.study.tell(self.trial, score)
        self.trial = self.study.ask(self.space)

    def candidate(self) -> list[int]:
        params = self.trial.params
        return [params[name] for name in self.space]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search: Search | None = None
    for line in sys.stdin:
        message = json.loads(line)
        if "axes" in message:
            search = Search(message["seed"], message["axes"])
        elif search is None:
            sys.exit("A score came before any axes.")
        else:
            search.tell(message["score"])
        print(json.dumps(search.candidate()), flush=True)


if __name__ == "__main__":
    main()
