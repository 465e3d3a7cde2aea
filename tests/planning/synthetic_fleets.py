"""Synthetic fleets of several shapes, with seeded random numbers. By default each is small enough to solve exactly."""

import numpy as np

import tempo


def _domain(name, seed, n, resources, ranges, **sections):
    """Each range gives a constant for every member. Even seeds are judged by the average, odd ones with a discount."""
    random = np.random.default_rng(seed)
    constants = {f"{key}[i in fleet]": random.uniform(*span, n).round(3).tolist() for key, span in ranges.items()}
    return tempo.Domain.from_dict(
        {
            "name": name,
            "constants": {"n": n, **constants},
            "sets": {"fleet": "range(n)"},
            "resources": resources,
            "objective": "discounted(rate=0.02)" if seed % 2 else "average",
        }
        | sections
    )


def extended(document, changes):
    return tempo.Domain.from_dict({**document, **{key: document[key] | more for key, more in changes.items()}})


def _each(**families):
    return {f"{name}[i in fleet]": content for name, content in families.items()}


def _mode(*values):
    return _each(mode={"values": list(values), "initial": values[0]})


def _step(start, end, **more):
    return {"when": f"mode[i] == {start}", "do": f"mode[i] = {end}", **more}


def wearing(seed, n=3):
    """Members wear out, and one crew overhauls or repairs them."""
    return _domain(
        *("wearing", seed, n, {"crew": 1 + n // 6}),
        {"shape": (1.5, 4), "life": (15, 45), "loss": (1, 6), "damage": (20, 120), "work": (1, 4)},
        state=_mode("running", "failed", "overhauling", "repairing"),
        events=_each(
            wear=_step("running", "failed", after="weibull(shape=shape[i], scale=life[i])", cost="damage[i]"),
            overhauled=_step("overhauling", "running", after="exponential(mean=work[i])", uses="crew"),
            repaired=_step("repairing", "running", after="exponential(mean=2.5 * work[i])", uses="crew"),
        ),
        actions=_each(repair=_step("failed", "repairing"), overhaul=_step("running", "overhauling", cost=8)),
        costs={"output": "sum(loss[i] * (mode[i] != running) for i in fleet)"},
    )


def _rebooting(name, seed, n, rate, delay, costs):
    return _domain(
        *(name, seed, n, {"operator": 1 + seed // 2 % 2 + n // 12}),
        {"rate": (0.03, 0.25), "loss": (1, 5), "work": (0.5, 2.5)},
        state=_each(up=True),
        events=_each(crash={"when": "up[i]", "after": f"exponential(rate={rate})", "do": "up[i] = false"}),
        actions=_each(reboot={"when": "not up[i]", "after": delay, "uses": "operator", "do": "up[i] = true"}),
        costs={"output": "sum(loss[i] for i in fleet if not up[i])"} | costs,
    )


def rebooting(seed, n=6):
    """Work can be broken off for something more urgent."""
    return _rebooting("rebooting", seed, n, "rate[i]", "erlang(phases=3, mean=work[i])", {})


def ring(seed, n=7):
    """A member crashes more often while the one before it is down."""
    rate = "rate[i] * (0.4 if up[(i - 1) % n] else 3)"
    return _rebooting("ring", seed, n, rate, "exponential(mean=work[i])", {})


def loaded(seed, n=7):
    """Each member that is down strains all the others."""
    rate = "rate[i] * (0.4 + 2 * sum(not up[j] for j in fleet) / n)"
    return _rebooting("loaded", seed, n, rate, "exponential(mean=work[i])", {})


def _degrading(name, seed, n, resources, actions, costs):
    return _domain(
        *(name, seed, n, resources),
        {"pace": (0.04, 0.15), "loss": (2, 8), "damage": (10, 60), "work": (1, 3)},
        state=_mode("good", "worn", "failed", "light", "heavy"),
        events=_each(
            wear=_step("good", "worn", after="exponential(rate=pace[i])"),
            fail=_step("worn", "failed", after="exponential(rate=1.5 * pace[i])", cost="damage[i]"),
            serviced={
                "when": "mode[i] == light",
                "after": "exponential(mean=work[i])",
                "uses": "crew",
                "outcomes": [
                    {"probability": 0.8, "do": "mode[i] = good"},
                    {"probability": 0.2, "do": "mode[i] = worn"},
                ],
            },
            rebuilt=_step("heavy", "good", after="exponential(mean=2 * work[i])", uses=list(resources)),
        ),
        actions=_each(service=_step("worn", "light", cost=3), rebuild=_step("failed", "heavy"), **actions),
        formulas={"stopped": "sum(mode[i] not in (good, worn) for i in fleet)"},
        costs={"output": "sum(loss[i] for i in fleet if mode[i] not in (good, worn))"} | costs,
    )


def two_resources(seed, n=5):
    """Service may fail, and a rebuild needs the crane as well as a crew."""
    return _degrading("two-resources", seed, n, {"crew": 2 + n // 8, "crane": 1 + n // 16}, {}, {})


def outsourcing(seed, n=5):
    """A failed member can wait for the crew, or be exchanged at once for a price."""
    exchange = {"exchange": _step("failed", "good", cost="12 * loss[i]")}
    return _degrading("outsourcing", seed, n, {"crew": 1 + n // 8}, exchange, {})


def penalized(seed, n=5):
    """A shared cost starts once too many are stopped."""
    penalty = {"shortfall": "15 * max(0, stopped - n // 4)"}
    return _degrading("penalized", seed, n, {"crew": 2 + n // 8}, {}, penalty)


def stocked(seed, n=5):
    """All work takes a spare, and those are ordered two at a time."""
    document = _degrading("stocked", seed, n, {"crew": 2 + n // 8}, {}, {}).source.document
    top = 2 + n // 2
    actions = {
        name: action | {"when": f"{action['when']} and spares > 0", "do": [action["do"], "spares -= 1"]}
        for name, action in document["actions"].items()
    }
    order = {"when": f"not ordered and spares <= {top - 2}", "do": "ordered = true", "cost": 6}
    delivery = {"when": "ordered", "after": "exponential(mean=12 / n)", "do": ["ordered = false", "spares += 2"]}
    changes = {
        "state": {"spares": {"range": [0, top], "initial": 1}, "ordered": False},
        "costs": {"holding": "0.8 * spares"},
        "events": {"delivery": delivery},
        "actions": actions | {"order": order},
    }
    return extended(document, changes)


def chartering(seed, n=6):
    """Nothing is mended unless a vessel has been called out, and it is paid for until it is released."""
    document = _rebooting("chartering", seed, n, "rate[i] / 5", "exponential(mean=work[i])", {}).source.document
    ((name, reboot),) = document["actions"].items()
    changes = {
        "state": {"vessel": {"values": ["away", "coming", "here"], "initial": "away"}},
        "costs": {"hire": "12 * (vessel == here)"},
        "events": {"arrival": {"when": "vessel == coming", "after": "exponential(mean=2)", "do": "vessel = here"}},
        "actions": {
            name: reboot | {"when": "not up[i] and vessel == here"},
            "call": {"when": "vessel == away", "do": "vessel = coming", "cost": 60},
            "release": {"when": "vessel == here", "do": "vessel = away"},
        },
    }
    return extended(document, changes)


def jobs(seed, n=6):
    """Each job costs until it is done, and then the run ends."""
    return _domain(
        *("jobs", seed, n, {"server": 1 + seed % 2}),
        {"weight": (1, 5), "work": (0.5, 4)},
        state=_mode("waiting", "started", "done"),
        events=_each(finish=_step("started", "done", after="exponential(mean=work[i])", uses="server")),
        actions=_each(start=_step("waiting", "started", cost=1)),
        costs={"delay": "sum(weight[i] for i in fleet if mode[i] != done)"},
        objective="total(until=all(mode[i] == done for i in fleet))",
    )


SHAPES = [wearing, rebooting, ring, loaded, two_resources, outsourcing, penalized, stocked, chartering, jobs]
