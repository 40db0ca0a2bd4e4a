"""The suite's subject, as subject_test.go has it in Go."""

import os
import socket
import sys
import time
from typing import Any


def execute(arguments: dict[str, str], context: Any) -> Any:
    do, text = arguments["do"], arguments.get("text", "")
    token = os.environ["TOKEN"]
    if do == "hang":
        host, port = text.split(":")
        with socket.create_connection((host, int(port))):
            time.sleep(3600)
    if do == "crash":
        print("goroutine", token, file=sys.stderr)
        os._exit(2)
    if do == "refuse":
        return {"error_code": "sold_out", "message": f"no stock at {token}"}
    if do == "garbage":
        return float("nan")
    if do == "flood":
        return "x" * (33 << 20)
    if do == "pending":
        return context.PENDING
    if do == "stray":
        print('{"status": "ok", "data": "not the answer"}', end="")
    if do == "report":
        context.checkpoint({"row": 7})
        context.progress("half way")
    return {"text": text}
