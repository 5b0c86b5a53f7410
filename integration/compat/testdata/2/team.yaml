lists: {hosts: ["*.acme.example"]}
hooks:
  - name: internal-only
    type: deny
    tools: [fetch]
    when: '!(run.user in lists.admins) && !lists.hosts.exists(h, hostMatches(tool.args.url, h))'
