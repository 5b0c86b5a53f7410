version: 1
hooks:
  - {name: pii, type: redact}
observers:
  - name: approvals
    type: webhook
    when: interrupt.kind == "approval"
    pauses: first
    actions: [approve, decline, "budget_*"]
    with: {url: "https://chat.example.org/approvals"}
