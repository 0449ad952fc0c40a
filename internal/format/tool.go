package format

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/mlirbytecode"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ReadAsTool reads MLIR text or a portable artifact that need not be a model; see syntax.ReadAsTool.
func ReadAsTool(name string, data []byte) (m ir.Module, warnings []error, err error) {
	if !mlirbytecode.Is(data) {
		return mlirtext.ReadAsTool(name, files.Text(data))
	}
	if m, err = mlirbytecode.Read(data); err != nil {
		err = diag.Errorf("cannot read %s: %w", name, err)
	}
	return m, nil, err
}
