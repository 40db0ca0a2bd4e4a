from typing import Any

PLACES = {"P-77": "at the depot in Leipzig", "P-78": "at the front door"}


def execute(arguments: dict[str, Any], context: Any) -> dict[str, Any]:
    place = PLACES.get(arguments["tracking_number"])
    if place is None:
        return {"error_code": "not_found", "message": "There is no such parcel."}
    return {"place": place}
