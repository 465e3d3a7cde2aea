"""Sessions over HTTP."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event, current_thread
from time import thread_time

import pytest

import tempo
from tempo.service.lane import SLOW_SECONDS, Lane
from tests.service import STORED
from tests.service.replay import differences


def test_a_decision_has_the_keys_and_values_of_decide(service, part):
    opened = service.post("/sessions", plan=part, time=3, state={"count": 5}, ages={"wear_out": 200})
    expected = tempo.decide(STORED / "plans" / part / "policy.tempo", state={"count": 5}, ages={"wear_out": 200})
    assert opened.status_code == 201 and opened.json().items() >= expected.to_json().items()
    assert opened.json()["review_at"] == 3 + expected.review_in


def test_a_simulated_trace_gives_the_same_decisions(service, part):
    policy, session = tempo.load_policy(STORED / "plans" / part / "policy.tempo"), service.open(part)
    steps, keys = tempo.simulate(policy.domain, policy, horizon=4000, trace=True).steps, iter(range(10**6))
    compared, differing = differences(
        steps,
        lambda time, **what: service.post(f"{session}/events", key=next(keys), time=time, **what).raise_for_status(),
        lambda time: service.get(f"{session}/decision", params={"time": time}).json(),
    )
    assert compared > 50 and not differing
    assert [step["report"]["time"] for step in service.history(session)] == [step.time for step in steps]


def test_asking_changes_nothing(service, part):
    session = service.open(part)
    assert service.get(f"{session}/decision?time=900").json()["take"] == ["replace"]
    assert service.post(f"{session}/events", key="a", time=5, event="tick").json()["take"] == []
    assert service.get(f"{session}/decision").json()["time"] == 5


def test_a_repeated_key_gets_its_first_answer(service, part):
    session = service.open(part, "2030-01-01T00:00Z")
    first = service.post(f"{session}/events", key="a", time="2030-01-02T00:00Z", event="tick")
    for later in range(2):
        again = service.post(f"{session}/events", key="a", time="2030-01-02T02:00+02:00", event="tick")
        assert again.json() == first.json() and again.headers["Tempo-Repeated"] == "true"
        other = service.post(f"{session}/events", key="a", time="2030-02-02T00:00Z", event="wear_out")
        assert other.status_code == 409 and "used for another report" in other.text
        service.post(f"{session}/events", key=later, time="2030-01-03T00:00Z", action="replace").raise_for_status()
    assert service.get(session).json()["state"] == {"count": 1}
    assert [step["key"] for step in service.history(session)] == [None, "a", "0", "1"]


def test_concurrent_writers_apply_each_key_once(service, part):
    session = service.open(part)
    with ThreadPoolExecutor(6) as threads:
        sent = threads.map(lambda n: service.post(f"{session}/events", key=n // 3, time=1, event="tick"), range(90))
        assert sorted(answer.json()["step"] for answer in sent) == sorted([*range(1, 31)] * 3)
    assert service.get(session).json()["state"] == {"count": 30}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('"time": 4, "event": "tick"', 409, "older than the last report"),
        ('"time": 6, "event": "tock"', 422, "Write 'tick'"),
        ('"time": 6, "evnt": "tick"', 422, "Write 'event'"),
        ('"time": 6, "event": "tick", "state": {}', 422, "two reports"),
        ('"time": 6, "state": {"count": 500}', 422, "state: count cannot be 500"),
        ('"time": 6, "ages": {"wear": 1}', 422, "ages: 'wear' is not a clock"),
        ('"time": 6, "ages": {"wear_out": NaN}', 422, "ages.wear_out"),
        ('"time": 1e999, "event": "tick"', 422, "time"),
        ('"time": true, "event": "tick"', 422, "time: Input should be a valid number, or a valid string"),
        ('"time": 6, "event": "\\ud800"', 422, "Invalid JSON"),
        ('"time": ' + "[" * 5000, 422, "Invalid JSON"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refused_report_leaves_no_trace_and_its_key_free(service, part, body, status, words):
    session = service.open(part, 5)
    before = service.get(session).json()
    refused = service.http.post(f"{session}/events", content=f'{{"key": "a", {body}}}')
    assert refused.status_code == status and words in refused.json()["error"]["message"]
    assert service.get(session).json() == before
    assert service.post(f"{session}/events", key="a", time=5, event="tick").json()["step"] == 1


def test_a_session_on_timestamps_is_asked_about_now_by_default(service, part):
    session = service.open(part, (datetime.now(UTC) - timedelta(hours=30)).isoformat())
    assert service.get(session).json()["ages"]["wear_out"] == pytest.approx(30, abs=0.1)
    review = service.get(f"{session}/decision").json()["review_at"].replace("Z", "+00:00")
    assert service.get(f"{session}/decision?time={review}").json()["take"] == ["replace"]


def test_a_session_without_a_zone_keeps_to_its_own_clock(service, part):
    session = service.open(part, "2020-01-01T00:00:00", state=None, ages=None)
    assert service.get(f"{session}/decision").json()["time"] == "2020-01-01T00:00:00"
    review = service.post(f"{session}/events", key=1, time="2020-01-02", event="tick").json()["review_at"]
    assert service.get(f"{session}/decision", params={"time": review}).json()["take"] == ["replace"]
    assert service.get(session, params={"time": "2020-01-03 06:00"}).json()["ages"]["wear_out"] == 54
    for key, status in ((1, 409), (2, 422)):
        assert service.post(f"{session}/events", key=key, time="2020-01-02T00:00Z", event="tick").status_code == status


@pytest.mark.parametrize("time", ["2030-01-02T08:00+02", "20300102T080000+0200", "2030-01-02%2008:00:00%2B02:00"])
def test_the_plus_of_an_offset_need_not_be_escaped(service, part, time):
    session = service.open(part, "2030-01-01T00:00Z")
    assert service.get(f"{session}/decision?time={time}").json()["time"] == "2030-01-02T06:00:00Z"


def test_a_misspelt_time_gets_no_advice(service, part):
    refused = service.get(f"{service.open(part)}/decision?tme=900")
    assert refused.status_code == 422 and "Write 'time'" in refused.text


def test_slow_work_holds_up_only_its_own_plan(part):
    slow, other = (Lane(STORED / "plans" / part / "policy.tempo") for _ in range(2))
    released, order = Event(), []

    def burn():
        until = thread_time() + 2 * SLOW_SECONDS
        while thread_time() < until:
            pass

    async def play():
        await slow.run(burn)
        works = (lambda: order.append(released.wait(5)), lambda: order.append("next"))
        await asyncio.gather(*map(slow.run, works), other.run(lambda: (order.append("other"), released.set())))
        for _ in range(1000):
            thread = await slow.run(current_thread)
        return thread

    assert asyncio.run(play()) is current_thread()  # quick again
    assert order == ["other", True, "next"]


def test_a_deleted_session_is_gone(service, part):
    session = service.open(part)
    assert service.get("/sessions", params={"plan": part}).json()[0]["id"] in session
    assert service.delete(session).json()["status"] == "removed"
    for path in ("", "/decision", "/events"):
        assert service.get(session + path).status_code == 404
    assert service.post(f"{session}/events", key=1, time=1, event="tick").status_code == 404


def test_the_digits_of_a_date_are_never_taken_for_a_number(service, part):
    assert "date or a number" in service.post("/sessions", plan=part, time="20300101").json()["error"]["cause"]
    dated, counted = service.open(part, "2030-01-01"), service.open(part, 20300101)
    assert service.post(f"{dated}/events", key=1, time="20300102", event="tick").is_success
    assert service.post(f"{dated}/events", key=1, time="2030-01-02", event="tick").headers["Tempo-Repeated"]
    assert service.get(dated, params={"time": "20300103"}).json()["ages"]["wear_out"] == 48
    assert service.get(counted, params={"time": "20300103"}).json()["ages"]["wear_out"] == 2


def test_a_body_that_is_not_json_gets_an_example(service):
    assert '{"domain": ' in service.http.post("/plans", content="name: part").json()["error"]["remedy"]
    assert '"time": 0' in service.post("/sessions", plan="x").json()["error"]["remedy"]
