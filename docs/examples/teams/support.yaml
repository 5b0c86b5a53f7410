# A product team's rules. The main file includes them for the tenant "support".
hooks:
  - name: internal-only
    type: deny
    tools: [fetch]
    when: '!lists["internal-hosts"].exists(h, hostMatches(tool.args.url, h))'
  - name: large-refunds
    type: approval
    tools: [refund]
    when: tool.args.amount > 500
