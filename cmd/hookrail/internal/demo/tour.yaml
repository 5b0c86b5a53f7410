prices:
  scripted: {input: 3, output: 15}
hooks:
  - name: pii
    type: redact
  - name: no-recursive-delete
    type: deny
    tools: [shell]
    when: runs(tool.args.command, "rm -rf")
    with: {reason: Recursive deletes are blocked. Name each file.}
  - name: opening-hours
    type: answer
    tools: [opening_hours]
    with: {output: "Monday to Friday, 9 to 5."}
  - name: looked-up
    type: remember
    points: [after_tool]
    tools: [get_order]
    with: {value: tool.args.order}
  - name: refund-needs-lookup
    type: deny
    tools: [refund]
    when: '!remembered("looked-up", tool.args.order)'
    with: {reason: Look the order up first.}
  - name: disputes-to-people
    type: set
    points: [before_handoff]
    when: handoff.reason.contains("chargeback")
    with: {handoff.target: '"human-desk"'}
