from typing import Any


def execute(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    return arguments
