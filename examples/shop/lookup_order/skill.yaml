# yaml-language-server: $schema=../../../schemas/skill.schema.json
name: lookup_order
version: 1.0.0
description: Look up what an order contains and what it cost.
not_for: Where an order is; use order_status.
triggers: [What did I buy in order A-1042?, How much did order A-1043 cost?]
side_effects: no_op
permissions: [{system: orders, operations: [read]}]
fallback_message: Orders cannot be looked up at the moment.
sensitive: [email]
input_schema:
  type: object
  properties:
    order_id: {type: string, description: The order number, examples: [A-1042]}
  required: [order_id]
output_schema:
  type: object
  properties:
    items: {type: array, items: {type: string}}
    total: {type: number, x-currency: EUR}
    state: {enum: [shipped, delivered]}
    parcel: {type: string}
    email: {type: string}
  required: [items, total, state, parcel]
tests:
  - name: the customer's address is masked
    arguments: {order_id: A-1042}
    data: {total: 59.9, state: shipped, email: "***"}
  - name: an unknown order
    arguments: {order_id: A-9}
    error_code: not_found
