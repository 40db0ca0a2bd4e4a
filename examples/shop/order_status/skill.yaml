# yaml-language-server: $schema=../../../schemas/skill.schema.json
name: order_status
version: 1.0.0
description: Tell the customer where an order is, and whether it has arrived.
not_for: What an order contains or cost; use lookup_order.
triggers: [Where is my order A-1042?, Has A-1043 arrived yet?]
side_effects: no_op
input_schema:
  type: object
  properties:
    order_id: {type: string, description: The order number, examples: [A-1042]}
  required: [order_id]
run:
  steps:
    - id: order
      skill: lookup_order
      arguments: {order_id: "{arguments.order_id}"}
    - id: parcel
      skill: track_parcel
      arguments: {tracking_number: "{steps.order.parcel}"}
  reply: "Order {arguments.order_id} is {steps.order.state}. Its parcel is {steps.parcel.place}."
tests:
  - arguments: {order_id: A-1042}
    data: {order: {state: shipped}, parcel: {place: at the depot in Leipzig}}
  - name: a failed step ends the workflow
    arguments: {order_id: A-9}
    error_code: not_found
