package savedmodel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/bundle"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// restore does what loading does in TensorFlow, which runs the restore op and then the init op. Most of
// that only gives variables constant values, and is done here; the rest is left to run at load.
func (r *reader) restore(objects map[int32]string) {
	var initializer ir.Func
	if node := r.initNode(); node != "" {
		initializer = diag.Must(r.Import("initialize", graphdef.Cut{Known: r.Assets, Targets: []string{node}}))
	}
	saver, touched := r.meta.GetSaverDef(), map[string]bool{}
	needed := saver != nil && (r.usesState() || files.Exists(r.fsys, r.checkpointPrefix()+".index"))
	if objects != nil {
		needed = (r.restoreObjects(objects) || r.whole) && saver != nil
	}
	if saver == nil && objects == nil && files.Exists(r.fsys, r.checkpointPrefix()+".index") {
		r.restoreListed()
	}
	if needed {
		known := map[string]*ir.Constant{saver.FilenameTensorName: ir.ConstantOf(tensor.Scalar(""))}
		for name, asset := range r.Assets {
			known[name] = asset
		}
		cut := graphdef.Cut{Known: known, Targets: []string{saver.RestoreOpName}}
		r.addInitializer(diag.Must(r.Import("restore", cut)), touched, objects == nil)
	}
	if initializer.Op != nil {
		r.addInitializer(initializer, touched, true)
	}
}

// usesState reports whether what is imported so far has a variable.
func (r *reader) usesState() bool {
	return r.Module.Contains(func(op *ir.Op) bool { return op.Is(tf.VarHandleOp) })
}

// addInitializer takes the assignments of constants out of a function, and has what is left run at load.
// Variables that are touched by what is left keep their later assignments, for the order's sake.
func (r *reader) addInitializer(fn ir.Func, touched map[string]bool, overwrite bool) {
	r.inlineCalls(fn.Body())
	for op := range fn.Body().Ops() {
		if op.Is(tf.RestoreV2) {
			r.readRestored(op)
			continue
		}
		if op.Is(tf.AssignVariableOp) && op.In(1).Constant() != nil {
			if name, ok := graphdef.VariableOf(op.In(0).Producer()); ok && !touched[name] {
				if variable := r.Variable(name); overwrite || variable.Value == nil {
					setValue(variable, op.In(1).Constant())
				}
				op.Erase()
				continue
			}
		}
		for _, operand := range op.Reads() {
			if name, ok := graphdef.VariableOf(operand.Producer()); ok {
				touched[name] = true
			}
		}
	}
	for op := fn.Body().Last().Prev(); op != nil; {
		previous := op.Prev()
		if op.Unused() && op.Removable() {
			op.Erase()
		}
		op = previous
	}
	if fn.Body().First() != fn.Body().Last() {
		saved.AddInitializer(r.Module, fn)
	}
}

func (r *reader) inlineCalls(block *ir.Block) {
	symbols := r.Module.Symbols()
	for again := true; again; {
		again = false
		for op := range block.Ops() {
			if op.Has(ir.Calls) {
				callee := symbols.Func(ir.AttrOf[ir.Symbol](op, "f"))
				results := ir.Before(op).Inline(callee.Body(), op.Operands(), ir.Mapping{})
				op.Replace(results...)
				again = true
			}
		}
	}
}

// readRestored replaces a RestoreV2 by the tensors that it names.
func (r *reader) readRestored(op *ir.Op) {
	diag.Require(op.In(1).Constant() != nil && op.In(2).Constant() != nil, "%s does not name what it restores", op.Loc)
	names, parts := dense.Values[string](op.In(1).Constant().Must()), dense.Values[string](op.In(2).Constant().Must())
	diag.Require(len(names) == len(parts), "%s has %d names and %d slices", op.Loc, len(names), len(parts))
	values := make([]*ir.Value, len(names))
	for i, name := range names {
		values[i] = tf.Constant(ir.Before(op), r.savedTensor(name, parts[i]))
	}
	op.Replace(values...)
}

// savedTensor returns a handle to a tensor of the checkpoint, or to the part that a slice's text names.
func (r *reader) savedTensor(key, slice string) *ir.Constant {
	checkpoint := r.weights()
	entry := checkpoint.Entry(key)
	if entry == nil {
		diag.Throw(diag.Errorf("the checkpoint %s has no tensor %q", r.checkpointPrefix(), key).
			Fix("use the variables folder that was saved with this saved_model.pb"))
	}
	box := parseSlice(slice, entry)
	ir.Product(box.Size...)
	diag.Require(!slices.Contains(box.Size, ir.Dynamic), "%q has no shape in the checkpoint", key)
	typ := ir.Tensor(graphdef.Elem(entry.Dtype), box.Size...)
	if typ.DType().Size() > 0 && typ.Count() > ir.SmallConstant {
		return ir.Stored(typ, bundle.Storage{Reader: checkpoint, Name: key, Box: box})
	}
	return ir.Lazy(typ, func() (*tensor.Tensor, error) { return checkpoint.ReadBox(key, box) })
}

// parseSlice reads "11 4 4,3:-": the whole shape, then each axis's start and length, or "-" for all of it.
func parseSlice(text string, entry *tfproto.BundleEntry) bundle.Box {
	shape := entry.Shape.Sizes()
	box := bundle.Box{Start: make([]int, len(shape)), Size: slices.Clone(shape)}
	fields := strings.Fields(text)
	if len(fields) == 0 {
		return box
	}
	extents := strings.Split(fields[len(fields)-1], ":")
	fits := len(fields) == len(shape)+1 && len(extents) == len(shape)
	for axis := 0; fits && axis < len(shape); axis++ {
		fits = fields[axis] == strconv.Itoa(shape[axis])
		if fits && extents[axis] != "-" {
			_, err := fmt.Sscanf(extents[axis], "%d,%d", &box.Start[axis], &box.Size[axis])
			fits = err == nil && box.Size[axis] >= 0
		}
	}
	diag.Require(fits,
		"the model restores the slice %q of a tensor whose shape in the checkpoint is %v", text, tensor.Shape(shape))
	return box
}

func setValue(variable *saved.Variable, value *ir.Constant) {
	if ir.Refine(variable.Type, value.Type()) == nil {
		diag.Throw(diag.At(diag.Node(variable.Name), "this variable is %s, but its saved value is %s",
			variable.Type.Describe(), value.Type().Describe()).
			Fix("use the variables folder that was saved with this saved_model.pb"))
	}
	variable.Value = value
}
