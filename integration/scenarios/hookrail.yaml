# The chain that scenarios.json runs against. Each hook picks its scenario by the call's name.
hooks:
  - {name: mask, type: redact}
  - {name: rehearse, type: set, tools: [deploy], with: {tool.args.env: '"staging"'}}
  - {name: no-drops, type: deny, tools: [drop_table], with: {reason: Tables may not be dropped.}}
  - {name: cache, type: answer, tools: [weather], with: {output: Sunny.}}
  - {name: no-salaries, type: deny, tools: [payroll], points: [after_tool], with: {reason: Salaries are private.}}
  - {name: one-call, type: budget, tools: [search, refund], with: {unit: calls, limit: 1}}
  - {name: refunds, type: approval, tools: [refund]}
  - {name: canned, type: answer, models: [canned-model], with: {output: We are closed.}}
  - {name: no-tokens, type: budget, models: [costly-model], with: {limit: 0}}
  - {name: no-admin, type: deny, points: [before_handoff], when: handoff.target == "admin", with: {reason: Nobody may hand off to admin.}}
audit:
  # A record is then stored before its decision is sent, so a runner need not wait for it.
  mode: strict
