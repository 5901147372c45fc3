"""Which candidates each arm of a screen gets."""

import math
import random
from collections.abc import Sequence
from itertools import count, permutations

import numpy as np
from scipy.linalg import hadamard

from rpslab.tune.candidate import Candidate

Halves = tuple[list[Candidate], list[Candidate]]  # what arms A and B of one set-up have


def rivals(candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """Groups of which an arm can have only one, such as the values of one option."""
    groups: list[list[Candidate]] = []
    for each in candidates:
        met = [group for group in groups if any(map(each.excludes, group))]
        groups = [g for g in groups if g not in met] + [[*(c for g in met for c in g), each]]
    return groups


def design(candidates: Sequence[Candidate]) -> list[Halves]:
    """Rows of a Hadamard matrix: B has those marked +, and A those marked −.

    A group of rivals takes, in place of a column, every pairing of its members and of none. There
    is always a row to spare, for the error.
    """
    groups = rivals(candidates)
    wanted = 2 + 2 * len(candidates) - len(groups)
    matrix = hadamard(max(4, 1 << (wanted - 1).bit_length()))
    for seed in count():
        rows: list[Halves] = [([], []) for _ in matrix]
        for column, group in enumerate(groups, 1):
            pairs = [(None, group[0])[::sign] for sign in matrix[:, column]]
            if len(group) > 1:
                pairs = list(permutations([None, *group], 2))
                pairs *= math.ceil(len(rows) / len(pairs))
                random.Random(f"{seed} {column}").shuffle(pairs)
            for row, pair in zip(rows, pairs, strict=False):
                for half, each in zip(row, pair, strict=True):
                    half += [each] if each else []
        signs = [[1, *((each in b) - (each in a) for each in candidates)] for a, b in rows]
        if np.linalg.matrix_rank(np.array(signs)) > len(candidates):
            break
    return rows
