"""A knockout tournament between times, so that the earliest of many is known at once, and a change costs log n.

Place 1 holds the earliest `time` and its `player`. Each player starts from a place of its own in the second half.
"""

import numpy as np

from tempo.arrays import Records
from tempo.jit import inlined, uint64

_PLACE = np.dtype([("time", "f8"), ("player", "i8")], align=True)


def new_tournament(players: int) -> Records:
    """With all times infinite."""
    size = 2 ** max(0, players - 1).bit_length()
    tournament = np.zeros(2 * size, _PLACE)
    tournament["time"] = np.inf
    return tournament


@inlined
def time_of(tournament: Records, player: int) -> float:
    return tournament[len(tournament) // 2 + player].time


@inlined
def enter(tournament: Records, player: int, time: float) -> None:
    place = uint64(len(tournament) // 2 + player)
    while True:
        tournament[place].time, tournament[place].player = time, player
        if place == 1:
            return
        rival = tournament[place ^ uint64(1)]
        player = rival.player if rival.time < time else player
        time = min(time, rival.time)
        place >>= uint64(1)
