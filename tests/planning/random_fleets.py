"""Random synthetic fleets that mix every way in which parts can be coupled, small enough to solve exactly.

`python -m tests.planning.random_fleets FIRST LAST` compares the bound with the exact optimum on a range of seeds.
"""

import random
import sys

import tempo

_BEFORE, _DOWN = "mode[(i - 1) % n]", "sum(mode[j] != good for j in fleet)"
_WORKING = "sum(mode[j] == working for j in fleet)"
_SHARED_COSTS = [
    f"3 * ({_DOWN}) ** 2",
    f"20 * ({_DOWN} >= 2)",
    f"-4 * sqrt({_DOWN})",
    "6 * (sum(mode[j] == good for j in fleet) < n - 1)",
    "9 * any(mode[j] == working for j in fleet)",
    "-7 * all(mode[j] == good for j in fleet)",
    "25 * (sum((mode[j] == good) / n for j in fleet) < 0.5)",
    "2 * max(0, sum(loss[j] * (mode[j] != good) for j in fleet) - 4)",
    f"sum(5 * (mode[i] != good and {_BEFORE} != good) for i in fleet)",
    f"(mode[0] == good) * {_DOWN}",
    f"({_DOWN}) * ({_WORKING})",
]


def random_fleet(seed):
    draw = random.Random(seed)
    n, pick = draw.choice([3, 4, 4, 4, 5]), draw.choice

    def maybe(chance=0.2):
        return draw.random() < chance

    def each(low, high):
        return [round(draw.uniform(low, high), 2) for _ in range(n)] if maybe(0.5) else [(low + high) / 2] * n

    def step(start, end, **more):
        return {"when": f"mode[i] == {start}", "do": [f"mode[i] = {end}"], **more}

    state = {"mode[i in fleet]": {"values": ["good", "failed", "working"], "initial": pick(["good", "good", "failed"])}}
    costs, others = {"output": "sum(loss[i] * (mode[i] != good) for i in fleet)"}, {}
    influences = [f"{_BEFORE} == good", f"{_DOWN} < 2", "mode[0] != working", "any(mode[j] == good for j in fleet)"]
    if maybe(0.3):
        state["day"], influences = True, [*influences, "day", "day", "day"]
        others["dusk"] = {"when": "day", "after": pick(["fixed(3)", "exponential(mean=3)"]), "do": "day = false"}
        others["dawn"] = {"when": "not day", "after": "exponential(mean=2)", "do": "day = true", "cost": 2}
        costs["tariff"] = pick([f"3 * day * {_DOWN}", f"day * ({_DOWN}) ** 2", "4 * day"])

    def varied(usual, other, chance=0.15):
        return f"({usual} if {pick(influences)} else {other})" if maybe(chance) else usual

    wear = step("good", "failed", cost=varied("damage[i]", 3))
    wear["after"] = f"exponential(rate={varied('1 / life[i]', 0.4, 0.4)})"
    if maybe(0.5):
        wear["after"] = f"weibull(shape={pick([0.7, 3])}, scale=life[i])"
        wear |= pick([{}, {}, {"initial_age": "2 * i"}, {"paused": f"not ({pick(influences)})"}])
    work = {"after": pick(["exponential(mean=work[i])"] * 3 + ["uniform(low=0, high=2 * work[i])"])}
    work["cost_rate"] = varied(pick([0, 1]), 4)
    finish, repair = step("working", "good", **work), step("failed", "working", cost=varied(2, 9))
    actions = {"repair": repair} | ({"overhaul": step("good", "working", cost=1)} if maybe(0.6) else {})
    events = {"wear": wear, "finish": finish}
    if maybe():
        finish["do"] = []
        chance = varied(0.9, 0.5)
        finish["outcomes"] = [
            {"probability": chance, "do": "mode[i] = good"},
            {"probability": f"1 - {chance}", "do": "mode[i] = failed", "cost": 1},
        ]
    if is_limited := maybe(0.25):
        for action in actions.values():
            action["when"] += f" and {pick([_WORKING, _WORKING, _DOWN])} < {pick([1, 2, n])}"
    else:
        finish["uses"] = pick(["crew", ["crew", "crane"]])
    if maybe():
        actions["patch"] = step("failed", "good", **work, uses=pick(["crew", "crane"]), cost=3)
    if maybe():
        actions["abandon"] = step("working", "failed", cost=pick([0, 1]))
    if maybe(0.1):
        actions["polish"] = {"when": "mode[i] == good", "cost": 6, "restarts": "wear[i]"}
    if maybe(0.15):
        pick(list(actions.values()))["when"] += f" and {pick(influences)}"
    if maybe(0.1):
        wear["when"] += f" and {pick(influences)}"
    if maybe(0.1) and "abandon" not in actions:
        repair["urgent"] = varied("true", "false", 0.5)
    if maybe(0.1):
        events["rescue"] = step("failed", "good", cost=30) | {"when": f"mode[i] == failed and not ({pick(influences)})"}
    costs |= {f"shared_{k}": pick(_SHARED_COSTS) for k in range(pick([0, 0, 1, 1, 2]))}

    orders = {}
    if maybe(0.3) and not is_limited:
        state["spares"], costs["holding"] = {"range": [0, 2], "initial": pick([0, 2])}, "0.3 * spares"
        for name in pick([["repair"], ["repair", "overhaul"], ["repair", "patch"]]):
            if name in actions:
                actions[name]["when"] += " and spares > 0"
                actions[name]["do"].append("spares -= 1")
        delivery = {"when": "spares < 2", "after": "exponential(mean=3)", "do": "spares += 1", "cost": pick([0, 4])}
        pick([others, orders])["deliver"] = delivery

    if maybe(0.15):
        state["here"], orders["call"] = False, {"when": "not here", "do": "here = true", "cost": 8}
        others["leave"] = {"when": "here", "after": "exponential(mean=2)", "do": "here = false"}
        for action in actions.values():
            action["when"] += " and here"

    def for_all(families):
        return {f"{name}[i in fleet]": content for name, content in families.items()}

    spans = {"life": (4, 12), "loss": (1, 6), "damage": (0, 30), "work": (0.3, 2.5)}
    return tempo.Domain.from_dict(
        {
            "constants": {"n": n, **for_all({name: each(*span) for name, span in spans.items()})},
            "sets": {"fleet": "range(n)"},
            "resources": {"crew": pick([1, 2, n]), "crane": pick([1, n])},
            "state": state,
            "events": for_all(events) | others,
            "actions": for_all(actions) | orders,
            "costs": costs,
            "objective": pick(["average", "discounted(rate=0.03)", "discounted(rate=0.5)"]),
        }
    )


def optimum_and_plan(seed):
    domain = random_fleet(seed)
    plan = tempo.plan(domain, engine="approximate", phases=2, controller="belief")
    return tempo.plan(domain, engine="sparse", phases=2).lower, plan


if __name__ == "__main__":
    from tempo.planning import rehearsal

    rehearsal._EVENTS = 3000
    for seed in range(*map(int, sys.argv[1:])):
        try:
            optimum, plan = optimum_and_plan(seed)
        except tempo.TempoError as error:
            print(seed, "refused:", error.cause, flush=True)
        else:
            print(seed, "holds" if optimum <= plan.upper else "WRONG", optimum, plan.upper, plan.unbounded, flush=True)
