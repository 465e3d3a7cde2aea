"""JSON in and out."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from tempo.errors import InputError, Place, TempoError, suggest
from tempo.execution.stage import Conflict
from tempo.service.problems import described
from tempo.service.schemas import Refusal

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
_EXAMPLES = {"domain": '"<the text of the file>"', "plan": '"<its id>"', "time": "0", "key": '"job-17"'}
_MEANINGS = {
    401: "The token is missing or wrong",
    403: "The Host or Origin is foreign",
    404: "There is no such thing",
    409: "It does not fit what went before",
    413: "It is too large",
    422: "It is wrong",
    429: "The queue is full",
    507: "It could not be stored",
}


def answer(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(content if isinstance(content, bytes) else to_json(content), status, headers, "application/json")


def refusal(error: TempoError) -> Response:
    status = getattr(error, "status", 409 if isinstance(error, Conflict) else 422)
    return answer({"error": described(error)}, status, _HEADERS.get(status))


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI description."""
    return {status: {"model": Refusal, "description": _MEANINGS[status]} for status in statuses}


def _field(finding: Mapping[str, Any]) -> list[str]:
    """Below this, pydantic's path goes on into the types of a union."""
    path = [str(part)[:100] for part in finding["loc"]]
    return path[: 2 if path[:1] in (["state"], ["ages"], ["query"], ["plan"], ["files"]) else 1] or ["body"]


def invalid(findings: Sequence[Mapping[str, Any]], body: type[BaseModel] | None = None) -> InputError:
    """The first field that pydantic objects to. This never repeats the input, which may be large."""
    kind, path = findings[0]["type"], _field(findings[0])
    place = Place(".".join(path))
    if kind == "extra_forbidden" and body:
        name, opposite = path[-1], path[-1].replace("-", "_").removeprefix("no_")
        is_negated = name.startswith("no") and opposite in body.model_fields
        remedy = f'Write "{opposite}": false' if is_negated else suggest(name, body.model_fields)
        return InputError(f"Unknown field '{name}'", remedy, place)
    if body and kind in ("json_invalid", "model_type"):
        needed = ", ".join(
            f'"{name}": {_EXAMPLES[name]}' for name, field in body.model_fields.items() if field.is_required()
        )
        return InputError(findings[0]["msg"], f"Send JSON such as {{{needed}}}", place)
    if kind == "missing" and path[0] in _EXAMPLES:
        return InputError("This field is missing", f'Add it, as in "{path[0]}": {_EXAMPLES[path[0]]}', place)
    if kind == "string_pattern_mismatch":
        remedy = "Write one such as wear.csv or data/wear.csv, with no part that is empty or starts with a dot"
        return InputError("This is not a plain name for a file", remedy, place)
    first, *others = dict.fromkeys(finding["msg"] for finding in findings[:8] if _field(finding) == path)
    cause = ", or ".join([first, *(other.removeprefix("Input should be ") for other in others)])
    return InputError(cause, "See /openapi.json", place)


class DirectRoute(APIRoute):
    """Calls an endpoint that takes texts from the path and the query, and a body named `body`, and gives a Response.

    The body is read in one pass, which also refuses NaN, broken Unicode and deep nesting. FastAPI's general way of
    filling in parameters costs more than a decision does.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._body = self.endpoint.__annotations__.get("body")
        self._parameters = dict.fromkeys(field.name for field in self.dependant.query_params)
        self.app = self._respond

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True))
        if unknown := query.keys() - self._parameters.keys():  # or a misspelt time would get the advice for another
            name = min(unknown)[:100]
            remedy = suggest(name, self._parameters) if self._parameters else "Put it in the body"
            raise InputError(f"Unknown parameter '{name}'", remedy, Place("query"))
        arguments = self._parameters | query | scope["path_params"]
        if self._body:
            try:
                arguments["body"] = self._body.model_validate_json(await Request(scope, receive).body())
            except ValidationError as error:
                raise invalid(error.errors(include_input=False), self._body) from None
        await (await self.endpoint(**arguments))(scope, receive, send)
