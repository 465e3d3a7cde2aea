"""Synthetic inputs of any size for timings.py. Each function writes a file here, and returns its name."""

import random
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import tempo

DOMAINS = Path(__file__).resolve().parent / "domains"
START = datetime(2020, 1, 6)


def _written(name: str, *lines: str) -> str:
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def trucks(n: int) -> str:
    return _written(f"trucks{n}.yaml", (DOMAINS / "trucks.yaml").read_text().replace("n: 30", f"n: {n}"))


def pottery(room: int) -> str:
    return _written(f"pottery{room}.yaml", (DOMAINS / "pottery.yaml").read_text().replace("room: 30", f"room: {room}"))


@cache
def policy(domain: str) -> str:
    tempo.plan(domain, output=f"{domain}.tempo")
    return f"{domain}.tempo"


def trucks_today(n: int) -> str:
    rng = random.Random(n)
    rows = (f"{t},yard," if t % 10 == 2 else f"{t},road,{rng.uniform(0, 30):.1f}" for t in range(1, n + 1))
    return _written(f"today{n}.csv", "truck,place,age", *rows)


def switch(room: int) -> str:
    """A PRISM model of two queues that one port serves in turn."""
    queue = "[] a < N -> 0.9 : (a'=a+1); [] port = 0 & a > 0 -> 4 : (a'=a-1);"
    return _written(
        f"switch{room}.sm",
        f"ctmc const int N = {room};",
        f"module first a : [0..N]; {queue} endmodule",
        f"module second b : [0..N]; {queue.replace('a', 'b').replace('= 0', '= 1')} endmodule",
        "module port port : [0..1]; [] true -> 0.5 : (port'=1-port); endmodule",
        "rewards true : a + b; endrewards",
    )


def lifetimes(rows: int) -> str:
    """Early and late failures, of which a third are not yet seen."""
    rng, lines = random.Random(rows), ["hours,failed"]
    for _ in range(rows):
        life = rng.lognormvariate(4, 1) if rng.random() < 0.2 else rng.weibullvariate(900, 3)
        watched = rng.uniform(0, 2000)
        lines.append(f"{min(life, watched):.4f},{int(life <= watched)}")
    return _written(f"lifetimes{rows}.csv", *lines)


def orders(cases: int) -> str:
    """A log of twelve activities. A slow step is more often done again."""
    rng, lines = random.Random(cases), ["order,activity,timestamp"]
    for case in range(cases):
        now, step = START + timedelta(hours=case), 0
        while step < 12:
            hours = rng.gammavariate(2, 1 + step)
            now += timedelta(hours=hours)
            lines.append(f"{case},step {step},{now:%Y-%m-%d %H:%M:%S}")
            step += rng.choice((-1, 1)) if step % 4 == 3 and hours > 4 * step else rng.choice((1, 1, 2))
    return _written(f"orders{cases}.csv", *lines)


@cache
def automaton(cases: int) -> str:
    tempo.learn(orders(cases), output=f"automaton{cases}.json")
    return f"automaton{cases}.json"


def wear_levels(states: int) -> str:
    """A chain that drifts up a ladder, falls back a few rungs, and now and then starts again."""
    rng, lines = random.Random(states), ["from,to,rate"]
    for level in range(states):
        rates = {level + 1: rng.uniform(1, 2), level - rng.randint(1, 5): rng.uniform(0.1, 0.5), 0: 3 / states}
        lines += [f"s{level},s{to},{rate:.6g}" for to, rate in rates.items() if 0 <= to < states and to != level]
    return _written(f"levels{states}.csv", *lines)


def clients(n: int) -> str:
    """A PEPA model of 2 * 3^n states."""
    return _written(
        f"clients{n}.pepa",
        "think = 0.4; Idle = (wake, think).Ask; Ask = (call, infty).Read; Read = (read, 2).Idle;",
        "Server = (call, 5).Server + (crash, 0.01).(boot, 1).Server;",
        f"Idle[{n}] <call> Server",
    )


def backup() -> str:
    return _written(
        "backup.pepa",
        "copy = 1; drop = 1; resume = 1;",
        "Copy = (copied, copy).(verified, 3).Stop + (tau, drop).(resumed, resume).Copy;",
        "Copy",
    )


def backup_traces(count: int) -> str:
    rng, lines = random.Random(count), []
    for _ in range(count):
        words, unseen = ["init"], rng.expovariate(0.8)
        while rng.random() < 0.3 / 0.8:
            words += [f"{unseen + rng.expovariate(2):.5f}", "resumed"]
            unseen = rng.expovariate(0.8)
        lines.append(" ".join([*words, f"{unseen:.5f} copied {rng.expovariate(3):.5f} verified 1 stop"]))
    return _written(f"traces{count}.txt", *lines)
