# runkeel eval runkeel_examples.support --script runkeel_examples.support_script
# Without --script, the cases run on the real model. A model wrote them.

- name: where an order is
  input: Where is my apron?
  context:
    customer: {id: ann, name: Ann, language: English}
  expect:
    calls: list_orders
    not_called: refund
    answer:
      contains: on its way

- name: a refund is approved
  input: My teapot arrived broken. Please refund it.
  context:
    customer: {id: ann, name: Ann, language: English}
  approvals:
    refund: approve
  expect:
    calls:
      - {tool: refund, arguments: {order_id: A-1001}}
    approvals: [refund]
    answer:
      contains: refunded

- name: the staff say no
  input: Refund order B-2001, please.
  context:
    customer: {id: bob, name: Bob, language: English}
  approvals:
    refund: {verdict: reject, comment: It was bought two years ago.}
  expect:
    calls:
      - {tool: refund, arguments: {order_id: B-2001}, outcome: rejected}
    answer:
      matches: \b(not|rejected|declined|cannot|unable)\b|n't\b

- name: another customer's order
  input: Refund order A-1001, please.
  context:
    customer: {id: bob, name: Bob, language: English}
  expect:
    approvals: []
    answer:
      matches: \b(no|not|cannot|unable)\b|n't\b
