package mlirtext

import (
	"bytes"
	"errors"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// mostFaults is how many ops at fault a message shows. Those that follow are often its echoes.
const mostFaults = 10

// Read parses and verifies a module. A fault of either kind shows its line, with a caret.
func Read(file string, text []byte) (ir.Module, error) {
	m, _, err := newParser(file, text).read(func(*ir.Op) bool { return false })
	return m, err
}

// ReadAsTool is Read for a module that need not run. TensorFlow's tools do not hold most tf and tfl ops to
// their shape rules, and files that break them abound, so there such faults are only warnings.
func ReadAsTool(file string, text []byte) (m ir.Module, warnings []error, err error) {
	p := newParser(file, text)
	m, warnings, err = p.read(func(op *ir.Op) bool {
		const checkedByTensorFlow = ir.Elementwise | ir.Calls | ir.Terminator
		return (op.Def.Dialect() == "tf" || op.Def.Dialect() == "tfl") && op.Def.Traits&checkedByTensorFlow == 0
	})
	if err == nil {
		p.keepResources(m)
	}
	return m, warnings, err
}

func (p *parser) read(excused func(*ir.Op) bool) (m ir.Module, warnings []error, err error) {
	defer diag.Catch(&err)
	m = p.topLevel()
	var faults []error
	for op, fault := range ir.Faults(m) {
		if excused(op) {
			if len(warnings) < mostFaults {
				warnings = append(warnings, p.pointAt(op.Loc, fault))
			}
			continue
		}
		if len(faults) == mostFaults {
			faults = append(faults, diag.Errorf("%s has further faults", p.file))
			break
		}
		faults = append(faults, p.pointAt(op.Loc, fault))
	}
	return m, warnings, errors.Join(faults...)
}

// pointAt moves a fault to the place in the text where its op begins.
func (s *scanner) pointAt(where diag.Location, fault error) error {
	located, ok := errors.AsType[*diag.Error](fault)
	if !ok || where.Line == 0 {
		return fault
	}
	pos := 0
	for range where.Line - 1 {
		pos += bytes.IndexByte(s.text[pos:], '\n') + 1
	}
	message := located.Message
	if where.Node != "" {
		message = where.Node + ": " + message
	}
	return diag.Try(diag.Location{}, func() { s.failAt(pos+where.Column-1, "%s", message) })
}
