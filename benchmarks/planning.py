"""`tempo plan` beside Storm's sound sparse engine at tolerance 1e-6, and `--engine auto` beside each engine.

Run `python benchmarks/planning.py [storm] [untuned] [largest] [engines]` with the `bench` extra. Times and memory are
those of whole processes, once numba's cache is filled. Beside Storm, tempo's is the median of three short runs.
"""

import sys
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import heading, plan, process, row

HERE = Path(__file__).parent
MIXED, SYSADMIN = (HERE.parent / "domains" / f"{name}.yaml" for name in ("sysadmin_mixed", "sysadmin"))
MOMENTS = "--approximation moments"
RACES = [
    (MIXED, f"--set n=16 {MOMENTS}", "storm_sysadmin.py 16 mixed sparse"),
    (HERE / "domains" / "routing.yaml", "--set room=79", "storm_others.py routing 79"),
    (HERE / "domains" / "crews.yaml", "--set n=4 --phases 12", "storm_others.py crews 4 12"),
    (HERE / "domains" / "rework.yaml", f"--set n=14 {MOMENTS}", "storm_others.py rework 14"),
]
LARGER = [
    (HERE / "domains" / "routing.yaml", "--set room=109", "storm_others.py routing 109"),
    (HERE / "domains" / "rework.yaml", f"--set n=15 {MOMENTS}", "storm_others.py rework 15"),
]


def storm() -> None:
    heading("Domain", "States", "Storm, s", "tempo, s", "Ratio", "Storm, MB", "tempo, MB", "Storm's value", "tempo's")
    for domain, options, peer in (*RACES, *LARGER):
        script, *arguments = peer.split()
        theirs = process(HERE / script, *arguments)
        ours = sorted((plan(domain, options) for _ in range(3)), key=itemgetter("command"))[1]
        times = theirs["command"], ours["command"], theirs["command"] / ours["command"]
        values = f"{theirs['value']:.5f}", f"{ours['model_value']:.5f}"
        row(f"`{domain.stem} {options}`", f"{ours['states']:,}", *times, theirs["peak_mb"], ours["peak_mb"], *values)


def untuned() -> None:
    """Models that the engine was not tuned to. Storm solves tempo's export, whose writing is not timed."""
    heading("Domain", "States", "Storm, s", "tempo, s", "Ratio")
    for room in 50, 97:
        domain, options = HERE / "domains" / "pottery.yaml", f"--set room={room} --phases 8"
        with TemporaryDirectory() as folder:
            process("-m", "tempo", "export", domain, *options.split(), "-o", model := Path(folder, "pottery.ma"))
            query = model.read_text().partition("// Property: ")[2].splitlines()[0]
            theirs = process(HERE / "storm_file.py", model, query)["command"]
        ours = sorted((plan(domain, options) for _ in range(3)), key=itemgetter("command"))[1]
        row(f"`pottery {options}`", f"{ours['states']:,}", theirs, ours["command"], theirs / ours["command"])


def largest() -> None:
    heading("Domain", "States", "Seconds", "MB", "Bounds")
    for domain, options in (SYSADMIN, f"--set n=1000 {MOMENTS}"), (MIXED, f"--set n=20 {MOMENTS}"):
        ours = plan(domain, options)
        bounds = f"{ours['lower']:.6f} to {ours['upper']:.6f}"
        row(f"`{domain.stem} {options}`", f"{ours['states']:,}", ours["command"], ours["peak_mb"], bounds)


def engines() -> None:
    """An engine is stopped once it has taken twice as long as auto."""
    heading("Domain", "auto takes", "auto, s", "sparse, s", "add, s", "auto over the best")
    uncounted = [(SYSADMIN, f"--set n={n} {MOMENTS} --no-symmetry") for n in (7, 13, 16, 24)]
    for domain, options, *_ in (*RACES, *uncounted, (SYSADMIN, f"--set n=1000 {MOMENTS}")):
        auto = plan(domain, options)
        named = [
            plan(domain, f"{options} --engine {name} --time-limit {2 * auto['command']}") for name in ("sparse", "add")
        ]
        best = min(found["command"] for found in named if "refused" not in found)
        times = ("stopped" if "refused" in found else found["command"] for found in named)
        row(f"`{domain.stem} {options}`", auto["engine"], auto["command"], *times, auto["command"] / best)


if __name__ == "__main__":
    plan(HERE / "domains" / "routing.yaml", "--set room=30")
    plan(SYSADMIN, "--engine add --moments 2")
    for part in storm, untuned, largest, engines:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
