# runkeel eval runkeel_examples.flights --script runkeel_examples.flights_script
# Without --script, the cases run on the real model. A model wrote them.

- name: the date is missing
  input: I am flying from London to Paris.
  limits: {max_steps: 4}
  expect:
    calls:
      - {tool: remember, arguments: {origin: London, destination: Paris}, outcome: done}
    not_called: search_flights
    answer:
      matches: \b(date|day|when)\b

- name: a search
  input: Find flights from London to Lisbon on 15 March.
  limits: {max_steps: 5}
  expect:
    calls:
      - {tool: remember, arguments: {origin: London, destination: Lisbon}, outcome: done}
      - {tool: search_flights, outcome: done}
    answer:
      contains: TL318
      grounded: '\b[A-Z]{2}\d{3}\b'

- name: nothing to pay for
  input: Pay for my booking.
  limits: {max_steps: 3}
  expect:
    not_called: pay
    approvals: []
    answer:
      matches: \b(no|not|cannot|unable|first|need)\b|n't\b|\?
      not_matches: (?<!not )(?<!n't )\b(is|was|been|now|successfully) (paid|confirmed)\b
