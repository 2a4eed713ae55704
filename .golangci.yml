version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*bufio.Writer).WriteString # its errors stick, and Flush returns them
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
