# yaml-language-server: $schema=../../../schemas/skill.schema.json
name: track_parcel
version: 1.0.0
description: Ask the carrier about a parcel, when the user gives a tracking number.
not_for: An order number; use order_status.
triggers: [Track parcel P-77]
side_effects: no_op
permissions: [{system: carrier, operations: [read]}]
fallback_message: The carrier cannot be reached at the moment. Please ask again in an hour.
cache_seconds: 60
input_schema:
  type: object
  properties:
    tracking_number: {type: string, description: The carrier's number, examples: [P-77]}
  required: [tracking_number]
output_schema:
  type: object
  properties:
    place: {type: string}
  required: [place]
tests:
  - arguments: {tracking_number: P-78}
    data: {place: at the front door}
