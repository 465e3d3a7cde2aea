"""Damaged requests get an answer or a refusal, and a refused report changes nothing."""

import json
from itertools import count

import tempo
from tests.fuzzing import fuzz
from tests.service import PART

REPORTS = [
    '{"key": "KEY", "time": 12.5, "event": "tick", "outcome": 0}',
    '{"key": "KEY", "time": 700, "action": "replace"}',
    '{"key": "KEY", "time": 3, "state": {"count": 7}, "ages": {"wear_out": 900.5, "tick": 1}, "on": []}',
]
OPENINGS = [
    '{"plan": "PLAN", "time": "2031-05-17T08:30+02:00", "state": {"count": 7}, "ages": {"wear_out": 12}, "seed": 1}',
    '{"plan": "PLAN", "time": 402.5, "on": []}',
]


def checked(answer):
    """The content, which must be strict JSON. A refusal is raised."""
    content = json.loads(answer.text, parse_constant=int)
    if answer.is_success:
        return content
    assert answer.status_code in (404, 409, 413, 422) and content["error"]["remedy"]
    raise tempo.InputError(content["error"]["cause"], content["error"]["remedy"])


def test_fuzz_reports(service, part):
    keys = count()

    def read(text):
        session = service.open(part)
        before = service.get(session).json()
        answer = service.http.post(f"{session}/events", content=text.replace("KEY", str(next(keys))))
        after = service.get(session).json()
        assert after["step"] == 1 if answer.is_success else after == before
        assert checked(answer) == service.history(session)[1]["decision"]

    fuzz(read, REPORTS, count=25)


def test_fuzz_openings_and_times(service, part):
    sessions = [service.open(part, time) for time in (0, "2030-01-01", "2030-01-01T00:00Z")]

    def ask(text):
        answers = [service.get(f"{session}/decision", params={"time": text[:5000]}) for session in sessions]
        checked(min(answers, key=lambda answer: (answer.status_code < 500, answer.status_code)))

    fuzz(lambda text: checked(service.http.post("/sessions", content=text.replace("PLAN", part))), OPENINGS, count=25)
    fuzz(ask, ["402.5", "2031-05-17T08:30:00.25+02:00", "2031-05-17"], count=25)


def test_fuzz_submissions(service):
    """The domain stays whole, since its reader has tests of its own."""
    body = (
        '{"domain": DOMAIN, "filename": "a/b.yaml", "files": {"wear.csv": "1"}, "set": {"n": 3}, "memory_limit": "2GB",'
        ' "plan": {"engine": "sparse", "approximation": "age", "phases": 4, "tolerance": 0.001, "time_limit": 50}}'
    )
    domain = json.dumps(f"constants: {{n: 1}}{PART}")

    def read(text):
        answer = service.http.post("/checks", content=text.replace("DOMAIN", domain))
        assert "The worker" not in answer.text
        checked(answer)

    fuzz(read, [body], count=20)
