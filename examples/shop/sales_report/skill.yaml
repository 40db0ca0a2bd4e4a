# yaml-language-server: $schema=../../../schemas/skill.schema.json
name: sales_report
version: 1.0.0
description: Add up the shop's sales over the last months. It takes a while, and reports when it is done.
triggers: [Make a sales report for the last 3 months]
side_effects: no_op
async: true
timeout_seconds: 3600
input_schema:
  type: object
  properties:
    months: {type: integer, description: How many months to cover, minimum: 1, maximum: 6}
  required: [months]
output_schema:
  type: object
  properties:
    total: {type: integer, x-currency: EUR}
  required: [total]
tests:
  - arguments: {months: 3}
    data: {total: 3750}
