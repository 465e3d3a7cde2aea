"""Damaged policy files. Those that still open are run, and with NUMBA_BOUNDSCHECK=1 that tests the kernels too."""

import json
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest

import tempo
from tempo.evaluation.batch import Job
from tests.fuzzing import fuzz

STORED = sorted((Path(__file__).parent / "stored").glob("*.tempo"))
SITUATION = {"state": {"mode[2]": "failed"}, "ages": {"wear_out[1]": 50}}


def use(path):
    policy = tempo.load_policy(path)
    json.dumps([str(policy), policy.to_json()])
    decision = policy.decide(**SITUATION)
    Job(policy.driver, 0, 0, np.array([[500.0]])).resume()
    return decision


def save(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)
    return path


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_fuzz_bytes_give_the_same_decision_or_a_refusal(tmp_path, stored):
    expected = use(stored)

    def read(text):
        (path := tmp_path / "p.tempo").write_bytes(text.encode("latin-1", "replace"))
        assert use(path) == expected

    fuzz(read, [stored.read_bytes().decode("latin-1")], count=15)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_fuzz_the_header_in_a_sound_archive(tmp_path, stored):
    arrays = dict(np.load(stored))
    header = json.loads(arrays["header"].tobytes())
    domain = json.dumps({key: header.pop(key) for key in ("domain", "overrides")})  # its reader has its own test

    def read(text):
        content = f"{domain[:-1]}, {text[1:]}".encode()
        use(save(tmp_path / "p.tempo", arrays | {"header": np.frombuffer(content, np.uint8)}))

    fuzz(read, [re.sub(r"(\.\d{6})\d+", r"\1", json.dumps(header))], count=15)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_fuzz_the_arrays_in_a_sound_archive(tmp_path, stored):
    random = Random(0)

    def read(text):
        """The text only says whether to do damage."""
        arrays = dict(np.load(stored))
        name = random.choice([name for name, array in arrays.items() if array.size and name != "header"])
        column = arrays[name][random.choice(arrays[name].dtype.names)] if arrays[name].dtype.names else arrays[name]
        odd = [np.nan, np.inf, -np.inf, 1e300] * (column.dtype.kind == "f")
        if random.random() < 0.15:
            arrays[name] = random.choice(
                [arrays[name][:-1], arrays[name][:0], arrays[name][None], arrays[name].ravel()]
            )
        else:
            column.flat[random.randrange(column.size)] = random.choice([-1, 0, 1, 2, 7, 64, 2**31 - 1, *odd])
        use(save(tmp_path / "p.tempo", arrays) if text != "whole" else stored)

    fuzz(read, ["whole"], count=15)


def test_foreign_files_are_named_for_what_they_are(tmp_path):
    (tmp_path / "pumps.yaml").write_text("name: pumps")
    with pytest.raises(tempo.InputError, match="a domain, not a policy"):
        tempo.decide(tmp_path / "pumps.yaml")
    with pytest.raises(tempo.InputError, match="not a policy file"):
        tempo.decide(save(tmp_path / "numbers.npz", {"header": np.arange(3)}))
