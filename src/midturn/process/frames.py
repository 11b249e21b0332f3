"""The frames of a request protocol, and JSON-RPC's way to write them."""

import json
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from midturn.core.messages import well_formed

Id = int | str
Json = dict[str, Any]

GARBAGE = "$/garbage"  # the method of a line that is no frame; `params` is its start
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603


class RpcError(Exception):
    """An error as the answer to a request, in either direction."""

    def __init__(self, code: int | str, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class Incoming(Struct, gc=False):
    """A notification, or a request if it has an `id`."""

    method: str
    params: Any = None
    id: Id | None = None


class Answer(Struct, gc=False):
    id: Id | None
    result: Any = None
    error: RpcError | None = None


class Dialect(Protocol):
    def parse(self, line: bytes) -> Incoming | Answer:
        """Raises `ValueError` for a line that is no frame."""

    def call(self, method: str, params: Any, id: Id | None) -> Json: ...

    def answer(self, answer: Answer) -> Json: ...


class _Error(Struct):
    code: int | str = INTERNAL_ERROR
    message: str = "no reason given"
    data: Any = None


class _Frame(Struct, gc=False):
    method: str | None = None
    params: Any = None
    id: Id | None = None
    result: Any = None
    error: _Error | None = None


class JsonRpc:
    """JSON-RPC 2.0. The `jsonrpc` field is always sent and never required."""

    _decode = msgspec.json.Decoder(_Frame).decode

    def parse(self, line: bytes) -> Incoming | Answer:
        frame = self._decode(line)
        if frame.method is not None:
            return Incoming(frame.method, frame.params, frame.id)
        if error := frame.error:
            return Answer(frame.id, error=RpcError(error.code, error.message, error.data))
        if frame.id is None:
            raise ValueError("neither a method nor an id")
        return Answer(frame.id, frame.result)

    def call(self, method: str, params: Any, id: Id | None) -> Json:
        return {"jsonrpc": "2.0", "method": method} | _given(params=params, id=id)

    def answer(self, answer: Answer) -> Json:
        if error := answer.error:
            body = _given(code=error.code, message=str(error), data=error.data)
            return {"jsonrpc": "2.0", "id": answer.id, "error": body}
        return {"jsonrpc": "2.0", "id": answer.id, "result": answer.result}


JSON_RPC = JsonRpc()


def parse(dialect: Dialect, line: bytes) -> Incoming | Answer:
    try:
        return dialect.parse(line)
    except (ValueError, RecursionError):
        text = line.decode(errors="replace")
    try:  # JavaScript cuts strings inside surrogate pairs, which msgspec refuses
        return dialect.parse(well_formed(json.dumps(json.loads(text), ensure_ascii=False)).encode())
    except (ValueError, RecursionError):
        return Incoming(GARBAGE, text[:200])


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
