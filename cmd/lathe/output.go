package main

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
)

// sources are what a command reads. A path may be empty.
type sources struct {
	models []string
	inputs []string // Files, or folders of samples.
}

// protect throws if the output is one of the sources' files.
func (s sources) protect(output string) {
	if !files.Exists(files.Disk, output) {
		return
	}
	var read []string
	for _, model := range slices.DeleteFunc(s.models, func(path string) bool { return path == "" }) {
		read = append(read, format.FilesOf(model)...)
	}
	for _, input := range s.inputs {
		read = append(read, inputs.FilesOf(input)...)
	}
	if err := files.Protect(output, read...); err != nil {
		diag.Throw(err)
	}
}
