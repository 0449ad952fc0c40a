// Package manual writes the pages of docs/ that follow from the code. Its test fails if one is out of date.
package manual

//go:generate go test -run TestPagesAreCurrent -update

import "strings"

const generated = "<!-- Written by `go generate ./internal/manual`. Do not edit. -->\n\n"

// cell makes text safe in a Markdown table.
var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;").Replace
