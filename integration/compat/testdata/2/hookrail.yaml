version: 1
lists: {admins: [u-1, 7, true]}
prices:
  "large-*":
    input: 3
    output: 15
    cached_input: 0.3
    cache_write: 3.75
    cache_write_1h: 6
    above: {200000: {input: 6, output: 22.5}}
prices_file: prices.json
audit: {mode: strict, payloads: true}
hooks:
  - {name: hide, type: redact, tenants: [vault], points: [before_model], with: {action: tokenize}}
  - {name: reveal, type: restore, tenants: [vault], points: [after_model]}
  - {name: pii, type: redact, tenants: [acme]}
  - {name: people, type: redact, tenants: [people], with: {detect: [people], fields: [employee_id]}}
  - name: names
    type: redact
    tenants: [unserved]
    with:
      detectors: [{type: presidio, url: "http://127.0.0.1:5002", entities: [PERSON], language: en, min_score: 0.5}]
  - name: support
    type: include
    tenants: [support]
    with: {file: team.yaml, types: [set], env: ["SUPPORT_*"]}
  - {name: looked-up, type: remember, points: [after_tool], tools: [get_order], when: result.ok, with: {value: tool.args.id, keep_for: 2h}}
  - {name: forget, type: remember, tools: [cancel], with: {clears: [looked-up]}}
  - {name: needs-lookup, type: deny, tools: [refund], when: '!remembered("looked-up", tool.args.id)'}
  - {name: contacts, type: remember, points: [after_tool], tools: [list], with: {values: fromJson(result.output), per: run.user}}
  - {name: stranger, type: deny, tools: [send], when: '!remembered("contacts", tool.args.to)'}
  - {name: searches, type: remember, tools: [search], with: {value: hash(tool.args)}}
  - {name: loop, type: deny, tools: [search], when: 'times("searches", hash(tool.args)) > 2'}
  - {name: wires, type: approval, tools: [wire], with: {once: true, approvers: [finance], show: [tool.args.to]}}
  - {name: payouts, type: budget, tools: [payout], with: {unit: amount, amount: tool.args.amount, limit: 500, per: run.user, warn_at: [0.2]}}
  - {name: spend, type: budget, tenants: [acme], with: {unit: usd, limit: 25, per: run.user, default_output_tokens: 0}}
