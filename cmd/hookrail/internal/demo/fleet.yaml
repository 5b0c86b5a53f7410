audit:
  payloads: true
prices:
  scripted-small: {input: 0.25, output: 1.25}
  scripted-large: {input: 3, output: 15}
hooks:
  - name: pii
    type: redact
  - name: no-recursive-delete
    type: deny
    tools: [shell]
    when: runs(tool.args.command, "rm -rf")
    with: {reason: Recursive deletes are blocked. Name each file.}
  - name: no-force-push
    type: deny
    mode: shadow
    tools: [shell]
    when: runs(tool.args.command, "git push --force")
    with: {reason: Force pushes rewrite shared history.}
  - name: opening-hours
    type: answer
    tools: [opening_hours]
    with: {output: "Monday to Friday, 9 to 5."}
  - name: disputes-to-people
    type: set
    points: [before_handoff]
    when: handoff.reason.contains("chargeback")
    with: {handoff.target: '"human-desk"'}
  - name: large-refunds
    type: approval
    tools: [refund]
    when: tool.args.amount > 100
    with: {message: A refund over $100 needs a person., expires: 10m, once: true}
  - name: user-tokens
    type: budget
    with: {per: run.user, limit: 30000, window: minute}
  - name: daily-spend
    type: budget
    with: {unit: usd, limit: 100, window: day}
