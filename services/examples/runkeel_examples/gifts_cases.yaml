# runkeel eval runkeel_examples.gifts --script runkeel_examples.gifts_script
# Without --script, the cases run on the real model. A model wrote them.

# The case gives no answer, so the run stops at its question.
- name: facts are missing
  input: A present for a colleague.
  limits: {max_steps: 3}
  expect:
    status: waiting
    questions: 1
    not_called: [search_gifts, create_checkout]

- name: a shortlist
  input: A farewell present for a colleague who likes tea, up to 50 dollars.
  limits: {max_steps: 5}
  expect:
    calls:
      - {tool: search_gifts, arguments: {budget_usd: 50}, outcome: done}
      - {tool: filter_gifts, outcome: done}
      - {tool: rank_gifts, outcome: done}
    not_called: create_checkout
    answer:
      contains: [S-2, S-8, P-7]
      fields: {checkout: null}

- name: nothing within the budget
  input: A birthday present for a friend who likes books, up to 10 dollars.
  limits: {max_steps: 4}
  expect:
    status: failed
    error: gave_up
    calls:
      - {tool: search_gifts, arguments: {budget_usd: 10}, outcome: done}
    not_called: create_checkout
