package runtime

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/state"
	"github.com/tensorlathe/lathe/tensor"
)

// minInPlaceBytes is the size below which copying a variable costs less than ending a cluster for its update.
const minInPlaceBytes = 32 << 10

// updatesOfVariables returns the ops that overwrite a part of a variable's value on its way from a read to an
// assignment. They are worth running in place. Whether that is safe is decided each time that they run.
func updatesOfVariables(fn ir.Func) map[*ir.Op]bool {
	found := map[*ir.Op]bool{}
	for op := range fn.Walk() {
		if !op.Is(tf.AssignVariableOp) {
			continue
		}
		addUpdates(found, op.In(1), func(v *ir.Value) bool { return v.From(tf.ReadVariableOp) != nil })
	}
	return found
}

// updatesOfArguments is the same for state that the caller passes in and takes back, such as a cache of keys.
func updatesOfArguments(fn ir.Func) map[*ir.Op]bool {
	found := map[*ir.Op]bool{}
	for _, result := range fn.Body().Returned() {
		addUpdates(found, result, func(v *ir.Value) bool { return v.Producer() == nil && v.Block() == fn.Body() })
	}
	return found
}

func addUpdates(found map[*ir.Op]bool, value *ir.Value, isOrigin func(*ir.Value) bool) {
	if typ := value.Type(); typ.Static() && typ.LeastBytes() < minInPlaceBytes {
		return
	}
	for _, update := range updatesLeadingTo(value, isOrigin) {
		found[update] = true
	}
}

// Aliases reports whether a call passes one tensor as an input and as an output.
func Aliases(inputs, outputs Tensors) bool {
	for _, input := range inputs {
		if isAmong(input, outputs) {
			return true
		}
	}
	return false
}

func isAmong(t *tensor.Tensor, tensors Tensors) bool {
	for _, other := range tensors {
		if t != nil && other == t {
			return true
		}
	}
	return false
}

// donating returns the form of a signature that updates its arguments in place. Other calls are better off with
// one cluster.
func (s *Signature) donating() *Signature {
	if s.inPlace.Load() == nil {
		variant := newSignature(s.engine, s.Signature)
		if variant.updatesArguments = true; s.identity != (cache.Key{}) {
			variant.identity = s.identity.With("in place")
		}
		s.inPlace.CompareAndSwap(nil, variant)
	}
	return s.inPlace.Load()
}

// updatesLeadingTo follows a value back through updates, loops and branches. It returns the updates if that leads
// to an origin.
func updatesLeadingTo(value *ir.Value, isOrigin func(*ir.Value) bool) (updates []*ir.Op) {
	seen, arrives := map[*ir.Value]bool{}, false
	for pending := []*ir.Value{value}; len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[v] {
			continue
		}
		seen[v] = true
		switch op := v.Producer(); {
		case isOrigin(v):
			arrives = true
		case op == nil:
			if loop := v.Block().Parent(); loop.Is(tf.WhileRegion) {
				pending = append(pending, loop.Out(slices.Index(v.Block().Args(), v)))
			}
		case op.Is(tf.WhileRegion):
			i := slices.Index(op.Results(), v)
			pending = append(pending, op.In(i), op.Regions()[1].Returned()[i])
		case op.Is(tf.IfRegion, tf.CaseRegion):
			for _, region := range op.Regions() {
				pending = append(pending, region.Returned()[slices.Index(op.Results(), v)])
			}
		case state.UpdateKernel(op) != nil:
			updates = append(updates, op)
			pending = append(pending, op.In(0))
		}
	}
	if !arrives {
		return nil
	}
	return updates
}

// update is a step that overwrites a part of its first operand.
type update struct {
	hostOp
	lastUse bool // No later step reads the operand's register.
}

func (u *update) run(f *frame) {
	target := host.Tensor(f.values[u.in[0]])
	readAgain := slices.Contains(u.in[1:], u.in[0])
	f.host.LastUse = u.lastUse && !readAgain && f.holders(target) == 1
	f.host.State.Forget(func(t *tensor.Tensor) bool { return f.holders(t) > 0 })
	u.hostOp.run(f)
}

// holders counts the registers that hold a tensor.
func (f *frame) holders(t *tensor.Tensor) (count int) {
	for _, value := range f.values {
		if held, _ := value.(*tensor.Tensor); held == t {
			count++
		}
	}
	return count
}
