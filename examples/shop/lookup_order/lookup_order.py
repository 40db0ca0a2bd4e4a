from typing import Any

ORDERS = {
    "A-1042": {
        "items": ["kettle"],
        "total": 59.9,
        "state": "shipped",
        "parcel": "P-77",
        "email": "first@example.com",
    },
    "A-1043": {
        "items": ["toaster", "mug"],
        "total": 42.5,
        "state": "delivered",
        "parcel": "P-78",
        "email": "second@example.com",
    },
}


def execute(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    order = ORDERS.get(arguments["order_id"])
    if order is None:
        return {
            "error_code": "not_found",
            "message": "There is no such order.",
            "suggestion": "Ask for the number again. It looks like A-1042.",
        }
    return order
