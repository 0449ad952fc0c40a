version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, unconvert, wastedassign]
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - path: cmd/liblathe/ # cgo writes conversions of its own into calls.
        linters: [unconvert]
formatters:
  enable: [gofmt]
