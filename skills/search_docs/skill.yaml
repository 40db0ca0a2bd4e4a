# Searches the Markdown under DOCS_DIR, or a sample handbook if that is not set.
name: search_docs
version: 1.0.0
summary: Search the organisation's own documents, such as its policies, manuals and guides.
description: >-
  Use it before answering any question about rules, procedures, products or services.
  Answer from the passages that it finds, and name the file.
not_for: Arithmetic, the weather, or the state of one particular order or account.
triggers:
  - What is the refund policy?
  - How long does shipping take?
  - 退货需要什么条件？
aliases: [handbook, documentation, knowledge base, FAQ]
tags: [docs]
side_effects: no_op
input_schema:
  type: object
  properties:
    query:
      type: string
      description: Key words to look for, in the language of the documents
      minLength: 1
      maxLength: 2000
      examples: [refund damaged item]
    limit:
      type: integer
      description: How many passages to return
      minimum: 1
      maximum: 20
      default: 3
  required: [query]
run: {builtin: search_docs}
tests:
  - name: a blank query is refused
    arguments: {query: " "}
    error_code: input_invalid
