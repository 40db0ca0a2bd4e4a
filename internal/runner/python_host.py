"""Serves a skill's execute(arguments, context) to a skillbus worker."""

from __future__ import annotations

import sys

# With -c the skill's folder comes first, where a skill named email.py would
# hide the module of that name. load() puts it last.
if "" in sys.path:
    sys.path.remove("")

import json
import os
import signal
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

# The worker leaves out the fields that are empty.
EMPTY_CONTEXT = """{"user_id": "", "user": null, "trace_id": "", "traceparent": "",
"idempotency_key": "", "deadline": null, "dry_run": false, "checkpoint": null,
"values": {}, "injected": {}, "history": [], "summary": ""}"""


class Worker:
    """The pipes to the worker, moved to where print() and input() cannot reach."""

    def __init__(self) -> None:
        self.calls = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._encode = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain
        ).encode

    def send(self, message: dict[str, Any]) -> None:
        line = (self._encode(message) + "\n").encode(errors="replace")
        with self._lock:
            self._answers.write(line)
            self._answers.flush()


class Context(Mapping[str, Any]):
    """What a call is told beside its arguments, and its ways to report."""

    PENDING = object()

    def __init__(self, fields: dict[str, Any], worker: Worker) -> None:
        self._fields = {**json.loads(EMPTY_CONTEXT), **fields}
        self._worker = worker
        self._success: dict[str, Any] = {"status": "ok"}

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def progress(self, text: object) -> None:
        self._worker.send({"call_id": self["call_id"], "progress": str(text)})

    def checkpoint(self, state: object) -> None:
        self._worker.send({"call_id": self["call_id"], "checkpoint": state})

    def set_summary(self, text: object) -> None:
        self._success["summary"] = str(text)

    def set_value(self, name: str, value: object) -> None:
        self._success.setdefault("next_context", {})[name] = value

    def _envelope(self, value: Any) -> dict[str, Any]:
        if value is self.PENDING:
            return {"status": "pending"}
        if isinstance(value, Mapping) and value.get("error_code"):
            code, message = value["error_code"], value.get("message")
            return failure(code, message, value.get("suggestion"))
        return {**self._success, "data": value}


def failure(code: object, message: object, suggestion: object = None) -> dict[str, Any]:
    return {
        "status": "error",
        "error_code": str(code),
        "message": str(message or ""),
        "suggestion": str(suggestion or ""),
    }


def plain(value: Any) -> Any:
    """Converts the common types that json does not know."""
    import dataclasses
    import decimal
    import uuid

    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "__pydantic_serializer__"):
        core = sys.modules["pydantic_core"]
        return core.to_jsonable_python(value, by_alias=False, fallback=plain)
    for method in ("isoformat", "tolist"):  # dates, NumPy
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"{type(value).__name__} has no JSON form")


class Skill:
    def __init__(self, file: str) -> None:
        self._execute = load(os.path.abspath(file))
        self._loop: Any = None

    def call(self, arguments: Any, context: Context) -> dict[str, Any]:
        try:
            value = self._execute(arguments, context)
            if isinstance(value, Awaitable):
                value = self._wait(value)
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            return failure(
                "execution_failed", f"the skill raised {type(error).__name__}"
            )
        return context._envelope(value)

    def _wait(self, value: Awaitable[Any]) -> Any:
        """One loop serves every call, so that a skill can keep its connections."""
        import asyncio  # slow to import, and most skills do without

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._loop)
        task = asyncio.ensure_future(value, loop=self._loop)
        try:
            return self._loop.run_until_complete(task)
        except SystemExit:  # raised in the loop, where it passes no finally block
            if task.cancel():
                self._loop.run_until_complete(asyncio.wait([task]))
            raise


def load(path: str) -> Callable[[Any, Context], Any]:
    sys.path.append(os.path.dirname(path))
    module = sys.modules["__skill__"] = ModuleType("__skill__")
    module.__file__ = path
    SourceFileLoader(module.__name__, path).exec_module(module)
    execute: Callable[[Any, Context], Any] | None = getattr(module, "execute", None)
    if not callable(execute):
        sys.exit(f"{path} has no function execute(arguments, context)")
    return execute


def main() -> None:
    # SystemExit lets the skill's finally blocks run before the kill.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    worker = Worker()
    skill = Skill(sys.argv.pop())
    for line in worker.calls:
        call = json.loads(line)
        envelope = skill.call(call["arguments"], Context(call["context"], worker))
        try:
            worker.send(envelope)
        except (TypeError, ValueError, RecursionError) as error:
            worker.send(failure("output_invalid", f"the result is not JSON: {error}"))


if __name__ == "__main__":
    main()
