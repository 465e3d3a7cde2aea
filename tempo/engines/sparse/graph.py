"""The reachable states of a phase model, and their edges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tempo.arrays import Bools, Floats, Ints, Records
from tempo.compiler import packing
from tempo.compiler.factored import FactoredMDP

PASSING, WAITS, GOAL, DROPPED = range(4)
CHOICE = np.dtype([("target", "i4"), ("command", "i4"), ("probability", "u4"), ("reward", "u4")])


class Graph(NamedTuple):
    """State s jumps to `target[k]` at the rate `numbers[rate[k]]`, for k from `first_jump[s]` to `first_jump[s + 1]`.

    Its choices are listed likewise, the outcomes of one command next to each other. Few rates,
    probabilities and rewards are distinct, so edges hold their positions in `numbers`, of which the first is 0.
    """

    status: Ints
    reward_rate: Floats
    exit_rate: Floats
    first_jump: Ints
    target: Ints
    rate: Ints
    numbers: Floats
    first_choice: Ints
    choices: Records


class Sources(NamedTuple):
    """The states with an edge into state s are `states[first[s] : first[s + 1]]`."""

    first: Ints
    states: Ints


@dataclass(frozen=True)
class Exploration:
    mdp: FactoredMDP
    graph: Graph
    layout: packing.Layout
    keys: Ints
    buckets: Ints
    start: Floats  # the probabilities of the first states
    width: int  # of the widest frontier, which foretells the fill of a factorization
    was_enabled: Bools  # for each command, in some state
