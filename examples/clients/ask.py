"""Ask over REST with the standard library, and poll for as long as the turn takes."""

import json
import os
import sys
import urllib.request
import uuid
from typing import Any

URL = os.environ.get("SKILLBUS_URL", "http://127.0.0.1:8080")
KEY = os.environ.get("SKILLBUS_KEY", "none")
REQUESTS = f"{URL}/v1/apps/shop/sessions/from-python/requests"


def call(url: str, body: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(
        url,
        data=json.dumps(body).encode() if body else None,
        headers={"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


# With an id of its own, a request is safe to send again.
request_id = str(uuid.uuid4())
reply = call(f"{REQUESTS}?wait=0", {"id": request_id, "message": "What is 500 * 4?"})
while reply["status"] == "pending":
    reply = call(f"{REQUESTS}/{request_id}?wait=30")
if reply["status"] != "ok":
    sys.exit(f"{reply['status']}: {reply.get('error')}")
print(reply["text"])
