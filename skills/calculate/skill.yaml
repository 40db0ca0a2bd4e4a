name: calculate
version: 1.0.0
summary: Work out an arithmetic expression exactly.
description: Use it for any sum, price, percentage, power or root, in place of doing the arithmetic yourself.
not_for: Equations with unknowns, dates, or converting units and currencies.
triggers:
  - What is 500 * 4?
  - How much is 15% of 240?
  - 帮我计算 128 乘以 46
aliases: [calculator, math, add, subtract, multiply, divide]
tags: [math]
side_effects: no_op
input_schema:
  type: object
  properties:
    expression:
      type: string
      description: Numbers with + - * / ^ % and brackets, and sqrt, abs, round, floor, ceil, min, max, exp, ln, log10
      examples: ["(19.99 + 5) * 3"]
  required: [expression]
run: {builtin: calculate}
tests:
  - name: decimals are exact
    arguments: {expression: 0.1 + 0.2}
    data: {result: "0.3"}
  - name: a huge power is refused
    arguments: {expression: 9^9^9}
    error_code: input_invalid
