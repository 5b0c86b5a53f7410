version: 1
operators:
  - {name: dana, token: a-fixture-for-an-approver-that-guards-nothing, tenants: [acme], groups: [finance], user: u-7}
  - {name: reader, token: a-fixture-for-a-reader-that-guards-nothing, read_only: true}
