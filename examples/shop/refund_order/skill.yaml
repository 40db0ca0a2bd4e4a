# yaml-language-server: $schema=../../../schemas/skill.schema.json
name: refund_order
version: 1.0.0
description: Refund an order in full, once the customer has clearly asked for their money back.
not_for: Questions about the refund policy.
triggers: [I want a refund for order A-1043, Please give me my money back for A-1042]
side_effects: write
permissions: [{system: payments, operations: [write]}]
approval: required # or {roles: [supervisor]}
once_per: [order_id]
quota: {per_user_per_day: 20}
handoff: A person will see to your refund.
# The amount comes from the order, never from the model, and the approver is shown it.
dependencies: [lookup_order]
injects: [lookup_order.total]
input_schema:
  type: object
  properties:
    order_id: {type: string, description: The order number, examples: [A-1043]}
  required: [order_id]
output_schema:
  type: object
  properties:
    refund: {type: string}
    amount: {type: number, x-currency: EUR}
  required: [refund, amount]
tests:
  - name: the amount is the order's total
    arguments: {order_id: A-1043}
    data: {amount: 42.5}
