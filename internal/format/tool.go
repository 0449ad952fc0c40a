package format

import (
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/format/files"
	"github.com/tensorlathe/lathe/internal/format/vhlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/syntax"
)

// ReadAsTool reads MLIR text or a portable artifact that need not be a model; see syntax.ReadAsTool.
func ReadAsTool(name string, data []byte) (m ir.Module, warnings []error, err error) {
	if !vhlo.Is(data) {
		return syntax.ReadAsTool(name, files.Text(data))
	}
	if m, err = vhlo.Read(data); err != nil {
		err = diag.Errorf("cannot read %s: %w", name, err)
	}
	return m, nil, err
}
