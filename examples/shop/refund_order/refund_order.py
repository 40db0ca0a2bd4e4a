import secrets
from typing import Any


def execute(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    amount = context["injected"]["lookup_order"]["total"]
    # A real shop calls its payment provider here, with context["idempotency_key"].
    refund = f"R-{secrets.token_hex(4)}"
    context.set_summary(f"Refund {refund} of {amount:.2f} EUR is on its way.")
    return {"refund": refund, "amount": amount}
