name: python
version: 1.0.0
description: Return the text.
side_effects: no_op
run:
  python: echo.py
