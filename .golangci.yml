version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocognit, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    gocognit:
      min-complexity: 40
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Each folder may import the folders of Hookrail that it lists. docs/architecture.md has the layout.
      rules:
        bus: &folder {list-mode: lax, deny: [{pkg: github.com/hookrail/hookrail/, desc: see the layout in docs/architecture.md}], files: ["**/bus/**", "!$test"], allow: [&bus github.com/hookrail/hookrail/bus]}
        agentclient: {<<: *folder, files: ["**/agentclient/**", "!$test"], allow: [*bus, &client github.com/hookrail/hookrail/agentclient]}
        pool: {<<: *folder, files: ["**/internal/pool/**", "!$test"], allow: [&pool github.com/hookrail/hookrail/processors/internal/pool]}
        chain: {<<: *folder, files: ["**/processors/*.go", "!$test"], allow: [*bus, *pool, github.com/hookrail/hookrail/processors/internal/lang/match]}
        lang: {<<: *folder, files: ["**/internal/lang/**", "!$test"], allow: [*bus, &chain github.com/hookrail/hookrail/processors$, &lang github.com/hookrail/hookrail/processors/internal/lang]}
        store: {<<: *folder, files: ["**/internal/store/**", "!$test"], allow: [*bus, *pool, *lang, &store github.com/hookrail/hookrail/processors/internal/store]}
        hooks: {<<: *folder, files: ["**/internal/{hooktype,hooks}/**", "!$test"], allow: [*bus, *chain, *lang, *store, github.com/hookrail/hookrail/processors/internal/hooktype]}
        stream: {<<: *folder, files: ["**/internal/stream/**", "!$test"], allow: [*bus, *chain, *pool, *lang, &stream github.com/hookrail/hookrail/processors/internal/stream]}
        consume: {<<: *folder, files: ["**/internal/consume/**", "**/processors/audit/**", "!$test"], allow: [*bus, *chain, *lang, *stream, github.com/hookrail/hookrail/processors/internal/consume, github.com/hookrail/hookrail/processors/audit]}
        policy: {<<: *folder, files: ["**/internal/policy/**", "!$test"], allow: [*bus, *chain, github.com/hookrail/hookrail/processors/internal]}
        adapters: {<<: *folder, files: ["**/internal/adapters/**", "!$test"], allow: [*bus, *client, github.com/hookrail/hookrail/cmd/hookrail/internal/adapters, github.com/hookrail/hookrail/cmd/hookrail/internal/web/access]}
        cmdline: {<<: *folder, files: ["**/internal/cmdline/**", "!$test"], allow: [*bus, *client, github.com/hookrail/hookrail/cmd/hookrail/internal/adapters/hosts]}
        web: {<<: *folder, files: ["**/internal/web/**", "!$test"], allow: [*bus, *client, github.com/hookrail/hookrail/processors, github.com/hookrail/hookrail/cmd/hookrail/internal/web]}
        server: {list-mode: lax, files: ["$all", "!$test", "!**/bus/embedded/**"], allow: [github.com/nats-io/nats-server/v2/server/archive], deny: [{pkg: github.com/nats-io/nats-server, desc: only bus/embedded links the server}]}
        light-client: {files: ["**/agentclient/**", "!$test"], deny: [{pkg: github.com/hookrail/hookrail/bus/embedded}, {pkg: cel.dev}, {pkg: github.com/prometheus}]}
  exclusions:
    rules:
      - {path: _test\.go, linters: [gocognit]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
