// Package gendocs writes the pages of docs/ that follow from the code. Its test fails if one is out of date.
package gendocs

//go:generate go test -run TestPagesAreCurrent -update

import "strings"

const generated = "<!-- Written by `go generate ./internal/dev/gendocs`. Do not edit. -->\n\n"

// cell makes text safe in a Markdown table.
var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;").Replace
