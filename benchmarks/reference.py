"""The reference material that lies beside the checkout: matrices, optima and the yardstick."""

import csv
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "reference"


class Case(NamedTuple):
    name: str
    criterion: str
    size: int

    def __str__(self):
        return f"{self.name} {self.criterion} {self.size} of {len(matrix(self.name))}"

    def question(self):
        """The arguments of `best_subsets`."""
        asked = {"cov": matrix(self.name), "sizes": self.size, "criterion": self.criterion}
        return asked | ({"components": 5} if self.criterion == "gcd" else {})


def matrix_file(name):
    return FOLDER / "matrices" / f"{name}.csv"


@cache
def matrix(name):
    return np.loadtxt(matrix_file(name), delimiter=",")


def rows(name):
    """The rows of a table of optima, with their indices as tuples."""
    with open(FOLDER / f"{name}.csv") as file:
        listed = list(csv.DictReader(file))
    return [row | {"indices": tuple(map(int, row["indices"].split()))} for row in listed]


def optima():
    return {Case(row["matrix"], row["criterion"], int(row["size"])): row for row in rows("optima")}


def yardstick():
    sys.path.append(str(FOLDER))
    return import_module("yardstick")
