# goreleaser release --snapshot --clean
version: 2
project_name: hookrail

builds:
  - &build
    id: hookrail
    main: ./cmd/hookrail
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # Go stamps the version, from the tag.
    ldflags: [-s]
    mod_timestamp: "{{ .CommitTimestamp }}"
  # `hookrail install` looks for it beside hookrail.
  - {<<: *build, id: hookrail-hook, main: ./cmd/hookrail/hookrail-hook, binary: hookrail-hook}

archives:
  - formats: [tar.gz]
    format_overrides: [{goos: windows, formats: [zip]}]
    files: [LICENSE, README.md, docs]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
release:
  disable: true
