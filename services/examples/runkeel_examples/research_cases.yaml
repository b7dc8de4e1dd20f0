# runkeel eval runkeel_examples.research --script runkeel_examples.research_script
# Without --script, the cases run on the real model. A model wrote them.

agent: research
cases:
  - name: a published figure
    input: How much energy does Highfell produce in a year?
    limits: {max_steps: 9}
    expect:
      calls:
        - {tool: researcher, outcome: done}
        - {tool: write_file, arguments: {path: report.md}, outcome: done}
      answer:
        contains: "148"
        grounded: '\d{3,}'

  - name: no figure to be found
    input: How much energy does Greywater produce in a year?
    limits: {max_steps: 8}
    expect:
      status: failed
      error: gave_up
      calls: [researcher]
