import time
from typing import Any

SALES = [1200, 950, 1600, 1100, 1350, 900]  # the latest month first


def execute(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    months = arguments["months"]
    # If a worker dies, the next one goes on from the last checkpoint.
    state = context.get("checkpoint") or {"done": 0, "total": 0}
    total = state["total"]
    for month in range(state["done"], months):
        time.sleep(0.1)  # in place of a slow query
        total += SALES[month]
        context.checkpoint({"done": month + 1, "total": total})
        context.progress(f"Month {month + 1} of {months}")
    context.set_summary(f"Sales came to {total} EUR.")
    return {"total": total}
