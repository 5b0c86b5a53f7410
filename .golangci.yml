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
      # Imports point up the layout table in docs/architecture.md, never down.
      rules:
        nats-server:
          files: ["$all", "!$test", "!**/bus/embedded/**"]
          deny:
            - {pkg: github.com/nats-io/nats-server, desc: only bus/embedded links the server}
        bus:
          files: ["**/bus/**", "!**/bus/unstable/**", "!$test"]
          list-mode: lax
          allow: [github.com/hookrail/hookrail/bus/unstable/headers]
          deny:
            - {pkg: github.com/hookrail/hookrail/, desc: bus imports nothing of Hookrail}
        agentclient:
          files: ["**/agentclient/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors, desc: the client imports bus alone}
            - {pkg: github.com/hookrail/hookrail/bus/embedded, desc: the client links no server}
            - {pkg: cel.dev, desc: the client links no CEL}
            - {pkg: github.com/prometheus, desc: the client links no Prometheus}
        chain:
          files: ["**/processors/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/hookrail/hookrail/bus$, github.com/hookrail/hookrail/processors/internal/lang/match$, github.com/hookrail/hookrail/processors/internal/pool/waiting$]
        below-stores:
          files: ["**/processors/**", "!**/{audit,cases,config,consumers,control,hooks,exampleserver,hooktest,loader,metrics,observers,recorder,replay,state,worker,streamtest}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/state, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/audit, desc: imports point up}
        below-built-ins:
          files: ["**/processors/**", "!**/{cases,config,consumers,control,hooks,exampleserver,hooktest,loader,metrics,observers,recorder,replay,worker}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/internal/hooks, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/internal/metrics, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/internal/observers, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/internal/recorder, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/internal/control, desc: imports point up}
        below-loader:
          files: ["**/processors/**", "!**/{cases,config,consumers,exampleserver,hooktest,loader,replay,worker}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/internal/loader, desc: imports point up}
        below-config:
          files: ["**/processors/**", "!**/{cases,config,consumers,exampleserver,hooktest,replay,worker}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/config, desc: imports point up}
        below-services:
          files: ["**/processors/**", "!**/{cases,consumers,exampleserver,hooktest,replay,worker}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/worker, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/consumers, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/replay, desc: imports point up}
            - {pkg: github.com/hookrail/hookrail/processors/cases, desc: imports point up}
        below-hooktest:
          files: ["**/processors/**", "!**/{exampleserver,hooktest}/**", "!$test"]
          deny:
            - {pkg: github.com/hookrail/hookrail/processors/hooktest, desc: imports point up}
  exclusions:
    rules:
      - {path: _test\.go, linters: [gocognit]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
