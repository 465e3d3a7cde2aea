"""Damaged text for every reader: each mutant must give a result or a TempoError, quickly and without a warning.

A long campaign is the same test with more mutants: TEMPO_MUTANTS=20000 pytest -s -k fuzz tests/model
"""

import os
import re
import resource
import signal
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from random import Random

import psutil
import pytest

from tempo.errors import TempoError

NUMBERS = "0 -1 -0.0 0.5 1e-9 1e-320 1e9 1e18 1e300 -1e300 1e999 nan inf 2147483648 9223372036854775808 0x1F 1_0 1,5"
ODD = [*"\0\t\r\n \\\"'`#%&*!|<>=+-/^.,:;?@$()[]{}", *"\x85\xa0\xb2\xe9\u0130\u0663\u200b\u2028\u2212\ufeff\U0001f600"]
PIECES = (r"[^\n]*\n|[^\n]+", r"\d+\.?\d*|\w+|\s+|.", r"(?s).")  # lines, tokens, characters


def mutate(text, random):
    """`text` with one piece of damage."""
    pieces = re.findall(random.choice(PIECES), text) or [""]
    here, there = random.randrange(len(pieces)), random.randrange(len(pieces))
    piece, many = pieces[here], random.choice([2, 3, 40, 3000])
    match random.randrange(10):
        case 0:
            pieces[here] = ""
        case 1:
            pieces[here] = piece * min(many, 1 + 100_000 // (1 + len(piece)))
        case 2:
            pieces[here], pieces[there] = pieces[there], piece
        case 3:
            pieces[here] = random.choice(ODD) + random.choice(["", piece])
        case 4:
            opening, closing = random.choice(["()", "[]", "{}", ("-", ""), ("", f" + {piece[:20]}")])
            pieces[here] = opening * many + piece + closing * many
        case 5:
            del pieces[here : random.choice([None, here + 5])]
        case 6 | 7:
            return _replace(r"\d+\.?\d*", random.choice([*NUMBERS.split(), "9" * 5000]), text, random)
        case _:
            return _replace(r"\w+", random.choice(re.findall(r"\w+", text) or [""]), text, random)
    return "".join(pieces)


def _replace(pattern, new, text, random):
    start, end = random.choice([found.span() for found in re.finditer(pattern, text)] or [(0, 0)])
    return text[:start] + new + text[end:]


class OutOfTime(BaseException):
    """Not an Exception, so that no reader can catch it."""


@contextmanager
def capped(seconds=10, megabytes=1500):
    """Fail on a warning, after `seconds` of processor time, or past `megabytes` of further memory."""

    def stop(*_):
        raise OutOfTime(f"over {seconds} s")

    memory, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + megabytes * 2**20, memory[1]))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, memory)


def fuzz(read, samples, count=100, seconds=10):
    """Call `read(text)` on mutants of the texts in `samples`, and fail with the shortest mutant for each fault."""
    count = int(os.environ.get("TEMPO_MUTANTS", count))
    random, outcomes, faults = Random(count), Counter(), {}
    for sample in samples:  # outside the cap, because a first call may compile kernels
        read(sample)
    for _ in range(count):
        text = random.choice(samples)
        for _ in range(random.choice([1, 1, 1, 2, 4])):
            text = mutate(text, random)
        try:
            with capped(seconds):
                read(text)
            outcomes["read"] += 1
        except TempoError:
            outcomes["refused"] += 1
        except (Exception, OutOfTime) as error:
            outcomes["failed"] += 1
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "/tempo/" in frame.filename]
            fault = (type(error).__name__, *((frame.filename, frame.name) for frame in ours[-1:]))
            report = f"{''.join(traceback.format_exception(error, limit=-6))[-2000:]}mutant: {_shown(text)!r}"
            faults[fault] = min(faults.get(fault, report), report, key=len)
    print(dict(outcomes))
    if faults:
        pytest.fail("\n\n".join(faults.values()), pytrace=False)


def _shown(text):
    return re.sub(r"(?s)(.{1,200}?)\1{19,}", lambda run: f"<{len(run[0]) // len(run[1])} times {run[1]}>", text)
