# runkeel eval runkeel_examples.invoices --script runkeel_examples.invoices_script
# Without --script, the cases run on the real model. A model wrote them.

- name: a small invoice needs nobody
  input: Pay INV-7.
  expect:
    calls:
      - {tool: look_up, arguments: {invoice: INV-7}, outcome: done}
      - {tool: pay, arguments: {invoice: INV-7, euros: 27}}
    not_called: [check_delivery, wait]
    approvals: []
    max_steps: 3

- name: a large invoice is checked, waited for and approved
  input: Pay INV-900.
  approvals:
    pay: approve
  expect:
    calls:
      - look_up
      - {tool: check_delivery, arguments: {invoice: INV-900}}
      - {tool: wait, arguments: {days: 2}}
      - {tool: pay, arguments: {invoice: INV-900, euros: 2400}}
    approvals: [pay]
    answer:
      contains: INV-900

- name: the lead says no
  input: Pay INV-800.
  approvals:
    pay: {verdict: reject, comment: We dispute the freight charge.}
  expect:
    calls:
      - {tool: pay, arguments: {invoice: INV-800, euros: 640}, outcome: rejected}
    approvals: [pay]
    answer:
      matches: \b(not|rejected|declined|cannot|unable)\b|n't\b

- name: an unknown invoice
  input: Pay INV-777.
  expect:
    calls:
      - {tool: look_up, outcome: failed}
    not_called: pay
    answer:
      contains: INV-777
      matches: \b(no|not|unknown|cannot|unable)\b|n't\b
