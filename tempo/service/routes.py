"""The requests on plans and sessions."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from tempo.service import schemas
from tempo.service.answers import DirectRoute, answer, refusals
from tempo.service.plans import Plans
from tempo.service.sessions import Sessions
from tempo.service.settings import MOST_LISTED

Limit = Annotated[int, Query(ge=1, le=MOST_LISTED)]
Offset = Annotated[int, Query(ge=0, le=2**62)]
When = Annotated[str | None, Query(description="By default now or, if times have no zone, that of the last report.")]

# The report shows text from the domain. In a sandbox it has an origin of its own, and runs nothing.
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def _direct(router: APIRouter, method: str, path: str, **details: Any) -> Callable[[Callable[..., Any]], None]:
    return lambda endpoint: router.add_api_route(
        path, endpoint, methods=[method], route_class_override=DirectRoute, **details
    )


def add_session_routes(router: APIRouter, sessions: Sessions) -> None:
    decides: dict[str, Any] = {"response_model": schemas.Decision, "tags": ["sessions"]}
    writes = refusals(404, 409, 507)

    @_direct(router, "GET", "/sessions/{id}/decision", responses=refusals(404, 409), **decides)
    async def decide(id: str, time: When = None) -> Response:
        """What to do at this time, if nothing has happened since the last report. Asking changes nothing."""
        return answer(await sessions.decide(id, time))

    @_direct(router, "POST", "/sessions/{id}/events", responses=writes, **decides)
    async def report(id: str, body: schemas.Report) -> Response:
        """Tell what happened. A repeated key changes nothing, and gets its first answer and `Tempo-Repeated: true`."""
        decision, is_repeated = await sessions.report(id, body)
        return answer(decision, headers={"Tempo-Repeated": "true"} if is_repeated else None)

    @_direct(router, "POST", "/sessions", status_code=201, responses=writes, **decides)
    async def open_session(body: schemas.Opening) -> Response:
        """Start to follow a system, from any state and ages."""
        return answer(await sessions.open(body), 201)

    @router.get("/sessions", response_model=list[schemas.ListedSession], tags=["sessions"])
    async def list_sessions(plan: str | None = None, limit: Limit = 100, offset: Offset = 0) -> Response:
        """The newest first."""
        return answer(await sessions.newest(plan, limit, offset))

    @_direct(
        router,
        "GET",
        "/sessions/{id}",
        response_model=schemas.Situation,
        responses=refusals(404, 409),
        tags=["sessions"],
    )
    async def get_session(id: str, time: When = None) -> Response:
        """The state and ages as the session has them."""
        return answer(await sessions.describe(id, time))

    @router.get("/sessions/{id}/events", response_model=list[schemas.Step], responses=refusals(404), tags=["sessions"])
    async def get_history(id: str, start: Offset = 0, limit: Limit = MOST_LISTED) -> Response:
        """The reports from step `start` on, each with the advice that it got. Step 0 is the opening."""
        return answer(await sessions.history(id, start, limit))

    @router.delete("/sessions/{id}", response_model=schemas.Removal, responses=refusals(404, 507), tags=["sessions"])
    async def delete_session(id: str) -> Response:
        """Remove a session and its history."""
        await sessions.remove(id)
        return answer({"id": id, "status": "removed"})


def add_plan_routes(router: APIRouter, plans: Plans, open_sessions: Sessions) -> None:
    queues: dict[str, Any] = {"responses": refusals(429, 507), "tags": ["plans"]}
    reads: dict[str, Any] = {"responses": refusals(404, 409), "tags": ["plans"]}

    @_direct(router, "POST", "/plans", status_code=202, response_model=schemas.ListedPlan, **queues)
    async def submit_plan(body: schemas.Submission) -> Response:
        """Queue a domain for `tempo run`."""
        queued = await plans.submit(body)
        return answer(queued, 202, {"Location": f"/plans/{queued['id']}"})

    @_direct(router, "POST", "/checks", response_model=dict[str, Any], **queues)
    async def check_domain(body: schemas.Submission) -> Response:
        """What `tempo check --json` prints, or the error in the domain. Nothing is stored."""
        found = await plans.check(body)
        return answer(found["result"]) if "result" in found else answer(found, 422)

    @router.get("/plans", response_model=list[schemas.ListedPlan], tags=["plans"])
    async def list_plans(limit: Limit = 100, offset: Offset = 0) -> Response:
        """The newest first."""
        return answer(await plans.newest(limit, offset))

    @router.get("/plans/{id}", response_model=schemas.Plan, **reads)
    async def get_plan(id: str) -> Response:
        """The status, with the progress, the result or the error."""
        return answer(await plans.describe(id))

    @router.get("/plans/{id}/report", response_class=FileResponse, **reads)
    async def get_report(id: str) -> Response:
        """The report, as HTML."""
        path = await plans.file(id, "report.html")
        return FileResponse(path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})

    @router.get("/plans/{id}/policy", response_class=FileResponse, **reads)
    async def get_policy(id: str) -> Response:
        """The policy file, for `tempo decide` and `tempo evaluate`."""
        path = await plans.file(id, "policy.tempo")
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)

    @router.delete("/plans/{id}", response_model=schemas.Removal, responses=refusals(404, 409, 507), tags=["plans"])
    async def delete_plan(id: str, sessions: bool = False) -> Response:
        """Cancel a plan that has not ended, or remove one that has. If it has sessions, `sessions` must allow that."""
        status = await plans.remove(id, sessions)
        open_sessions.forget(id)
        return answer({"id": id, "status": status})
