version: 1
config: hookrail.yaml
cases:
  - name: steps, a clock and an approval
    run: {id: r-1, user: u-4}
    at: 2030-01-07T23:00:00Z
    steps:
      - event: {tool: {name: get_order, args: {id: 7}}, result: {output: shipped}}
      - {event: {tool: {name: refund, args: {id: 7}}}, repeat: 2, expect: {verdict: continue}}
      - {retry: true, expect: {verdict: continue}}
      - {wait: 3h, event: {tool: {name: refund, args: {id: 7}}}, expect: {hook: needs-lookup}}
      - {event: {tool: {name: wire, args: {to: bo@example.org}}}, expect: {paused: true}}
      - {decide: decline, expect: {code: approval_declined}}
