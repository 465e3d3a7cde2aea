"""The `total` objective, where the run ends once every part has finished and a finished part does nothing more."""

import numpy as np

from tempo.arrays import Floats
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.limits import conjuncts
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.approximate.stack import Stack
from tempo.model import expression as ex
from tempo.model.expression import Expr

_REMEDY = "Use an exact engine, or a discounted or average objective"
_MOST_DOUBLINGS = 40


def unfinished(coupling: Coupling) -> list[Expr]:
    """For each part, the condition under which it keeps the run from ending."""
    found, first_pool = [ex.FALSE] * len(coupling.parts), len(coupling.dynamics.variables)
    for condition in conjuncts(coupling.dynamics.ended) if coupling.dynamics.domain.objective.kind == "total" else ():
        owners = {coupling.owner[variable] for variable in ex.reads(condition)}
        if len(owners) == 1:
            found[owners.pop()] |= ~condition
        else:
            variables, pools = coupling.reads([pooled := coupling.pooled(condition, least=2)])
            values = pools[0].values() if len(pools) == 1 and not variables else None
            if values is None:
                raise _not_by_part()
            position = first_pool + coupling.pools.index(pools[0])
            ends = [ex.substitution({position: ex.constant(value)})(pooled) is ex.TRUE for value in values]
            if sum(ends) != 1 or not (ends[0] or ends[-1]):
                raise _not_by_part()
            for part, table in pools[0].tables.items():
                found[part] |= ~pools[0].shares[part].equals(table.min() if ends[0] else table.max())
    return found


def _not_by_part() -> Unsplittable:
    return Unsplittable(
        "'until' does not say that every part has finished, so no part knows when the run ends", _REMEDY
    )


def ending_rewards(coupling: Coupling, stack: Stack, rewards: Floats) -> Floats:
    """Unfinished parts share the cost of the run's going on, and pay as much more as it takes for all to finish."""
    kinds = [graph.kind for graph in stack.graphs]
    busy = stack.by_row(kind.table(kind.unfinished) for kind in kinds)
    acts = np.bincount(stack.rows, minlength=stack.size) > 0
    lives = acts | (stack.own_jumps.sum(axis=1) > 0) | (stack.rewards != 0)
    for number, graph in enumerate(stack.graphs):
        rows = stack.span(number)
        is_bystander = graph.kind.unfinished is ex.FALSE and not acts[rows].any()
        if not is_bystander and (lives[rows] & (busy[rows] == 0)).any():
            name = coupling.parts[graph.kind.members[0]].name
            raise Unsplittable(f"the part with {name} goes on while it waits for the others to reach 'until'", _REMEDY)
    rewards = busy * (rewards + coupling.constant / len(coupling.parts))
    stakes = np.abs(rewards).max() / 20 + stack.discount * np.abs(stack.lumps).max(initial=0) or 1.0
    for charge in [0, *(stakes * 2.0 ** np.arange(_MOST_DOUBLINGS))]:
        solution = stack.solve(rewards - charge * busy, np.zeros(1), busy[:, None])
        if stack.discount * solution.usage.max() < 0.5:
            return rewards - 2 * charge * busy
    raise Unsplittable("some part may never finish, or may gain by not finishing", _REMEDY)
