"""What is acknowledged stays, whatever happens to the process or the disk."""

import asyncio
import shutil
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

import tempo
from tempo.service import sessions
from tempo.service.plans import MOST_ATTEMPTS, Plans
from tempo.service.schemas import Opening, Report
from tempo.service.settings import Settings
from tempo.service.store import FILE, Store
from tests.service import ENDLESS, STORED, Service, stored_data, until
from tests.service.trials import fill_disk, kill_rounds, limit_files


def execute(data, query, *values):
    with closing(sqlite3.connect(data / FILE)) as connection, connection:
        return connection.execute(query, values).fetchall()


def test_the_stored_sample_opens_whole_and_goes_on(service):
    first, second = [f"/sessions/{entry['id']}" for entry in service.get("/sessions?limit=1000").json()[:-3:-1]]
    assert [step["key"] for step in service.history(first)] == [None, "a", "b", "c"]
    situation = service.get(first, params={"time": "2030-01-05T00:00Z"}).json()
    assert situation["state"] == {"count": 8} and situation["ages"]["wear_out"] == 100 + 4 * 24
    assert service.post(f"{second}/events", key="a", time=0, action="replace").headers["Tempo-Repeated"]
    assert service.post(f"{second}/events", key="b", time=600, event="tick").json()["take"] == ["replace"]
    failed, done = service.get("/plans?limit=1000").json()[-2:]
    assert service.get(f"/plans/{failed['id']}").json()["error"]["line"] == 1
    assert service.get(f"/plans/{done['id']}/report").content == next(STORED.rglob("report.html")).read_bytes()


def test_only_one_service_uses_a_folder(service):
    with pytest.raises(tempo.InputError, match="Another service"):
        Store(service.data)


@pytest.mark.parametrize(("change", "words"), [("user_version = 3", "Upgrade"), ("application_id = 1", "not tempo's")])
def test_a_database_from_elsewhere_is_left_alone(tmp_path, change, words):
    stored_data(data := tmp_path / "data")
    execute(data, f"PRAGMA {change}")
    before = (data / FILE).read_bytes()
    with pytest.raises(tempo.InputError, match=words):
        Store(data)
    assert (data / FILE).read_bytes() == before


def test_kill_9_loses_nothing_and_doubles_nothing(tmp_path):
    found = kill_rounds(tmp_path / "data", stored_data(tmp_path / "data"), rounds=1)
    assert list(found) == ["acknowledged"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of another process")
def test_a_full_disk_refuses_and_recovers(tmp_path):
    found = fill_disk(tmp_path / "data", stored_data(tmp_path / "data"), limit_files(400_000), limit_files(-1))
    assert set(found) == {"acknowledged", "refused"}


def test_workers_die_with_the_service_and_a_restart_picks_up_the_queue(tmp_path):
    with Service(tmp_path) as service:
        endless, waiting = service.submit(**ENDLESS), service.submit(domain="events: 3")
        until(lambda: service.reaches(endless, "running")["name"])
        (worker,) = service.workers()
        service.kill()
        until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 10)
    assert execute(tmp_path, "SELECT attempts FROM plans ORDER BY rowid") == [(1,), (0,)]
    execute(tmp_path, "UPDATE plans SET attempts = ? WHERE id = ?", MOST_ATTEMPTS, endless)  # two more such rounds
    with Service(tmp_path) as service:
        assert service.reaches(waiting, "failed")["error"]["line"] == 1
        assert "went down 3 times" in service.get(f"/plans/{endless}").json()["error"]["cause"]
        stopped = service.submit(**ENDLESS)
        service.reaches(stopped, "running")
    assert execute(tmp_path, "SELECT status, attempts FROM plans WHERE id = ?", stopped) == [("queued", 0)]


@pytest.mark.parametrize("limit", [("MOST_SESSIONS_AT_HAND", 2), ("MOST_CLOCKS_AT_HAND", 4)])
def test_sessions_that_do_not_fit_in_memory_come_back_from_the_disk(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sessions, *limit)
    plan = stored_data(data := tmp_path / "data")

    async def counts(store):
        kept = sessions.Sessions(store, Plans(store, Settings(data, None, 1, 1, 1, 1)))
        for _ in range(5):
            await kept.open(Opening(plan=plan, time=0))
        ids = [entry["id"] for entry in await kept.newest(None, 5, 0)]
        for batch in range(3):
            await asyncio.gather(
                *(kept.report(ids[n % 5], Report(key=f"{batch} {n}", time=0, event="tick")) for n in range(20))
            )
        await kept.open(Opening(plan=plan, time=0))
        return [(await kept.describe(session, None))["state"]["count"] for session in ids], len(kept)

    with closing(Store(data)) as store:
        assert asyncio.run(counts(store)) == ([12] * 5, 2)


def test_version_2_with_packed_steps_opens(tmp_path):
    """It has the plans of version 1, and one more session."""
    stored_data(data := tmp_path / "data")
    shutil.copy(STORED.with_name("version2") / FILE, data)
    assert execute(data, "SELECT count(*) FROM steps WHERE typeof(answer) = 'blob'") == [(2,)]
    with Service(data) as service:
        session = f"/sessions/{service.get('/sessions').json()[0]['id']}"
        answer = service.post(f"{session}/events", key="a", time=5, event="tick")
        assert answer.headers["Tempo-Repeated"] and answer.json() == service.history(session)[1]["decision"]
        assert service.get(session).json()["ages"]["wear_out"] == 105
