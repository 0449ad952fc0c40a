package runtime

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A block runs in rounds. Each round first runs host ops, loops and branches, one by one, and then one
// cluster. One pass puts every op in the earliest round that its operands and the order of effects allow,
// which makes the clusters as few, and so as large, as they can be.
//
// A cluster is compiled when its inputs are there, so their ranks and shapes are always known. Only an
// operand whose value decides a shape constrains it: that must be an input of the cluster, whose value
// then keys the cache, or follow from shapes and constants alone.

// round is the ops that run before one cluster, and those of the cluster. Both keep the block's order.
type round struct{ single, cluster []*ir.Op }

// A moment orders steps: 2r for the single ops of round r, and 2r+1 for its cluster.
type moment int

func (m moment) single() moment  { return (m + 1) &^ 1 }
func (m moment) cluster() moment { return m | 1 }

type policy struct {
	placements map[*ir.Op]placement
	// known holds the values that follow from shapes and constants alone.
	known map[*ir.Value]bool
	// weights holds the large values that are constants widened, scaled or rearranged. Each cluster that reads one
	// makes it again, so that the device sees the stored form and no call computes it.
	weights map[*ir.Value]bool
	// updates holds the ops that run on the host, so as to write a variable in place.
	updates map[*ir.Op]bool
}

func (p *policy) rounds(block *ir.Block) []round {
	var rounds []round
	var lastRead, lastWrite, lastCheck moment
	ready, used := map[*ir.Value]moment{}, map[*ir.Value]moment{}
	for op := range block.Ops() {
		if op.Has(ir.Terminator) {
			continue
		}
		placement, operands := placementOf(op), op.Reads()
		if p.updates[op] {
			placement = onHost
		}
		p.placements[op] = placement
		p.markKnown(op, operands)
		p.markWeights(op)
		var at moment
		for _, operand := range operands {
			at = max(at, ready[operand])
		}
		for _, overwritten := range p.overwrites(op) { // Its earlier readers go first, or it would need a copy.
			at = max(at, used[storageOf(overwritten)])
		}
		switch placement {
		case asConstant:
			continue
		case onDevice:
			for _, operand := range op.StaticOperands() {
				if !p.known[operand] {
					at = max(at, ready[operand]+1)
				}
			}
			if at = at.cluster(); !op.Removable() {
				lastCheck = max(lastCheck, at)
			}
		case inExecutor: // An assertion may be all that keeps a loop from running for ever.
			at = max(at, lastCheck)
			fallthrough
		default:
			at = at.single()
			if pure := op.IsPure(); !pure && op.Removable() {
				at = max(at, lastWrite)
				lastRead = max(lastRead, at)
			} else if !pure {
				at = max(at, lastWrite, lastRead)
				lastWrite = at
			}
		}
		for _, operand := range operands {
			used[storageOf(operand)] = max(used[storageOf(operand)], at)
		}
		for _, result := range op.Results() {
			ready[result] = at
		}
		for len(rounds) <= int(at/2) {
			rounds = append(rounds, round{})
		}
		if r := &rounds[at/2]; placement == onDevice {
			r.cluster = append(r.cluster, op)
		} else {
			r.single = append(r.single, op)
		}
	}
	return rounds
}

// overwrites returns the values that an op may write in place.
func (p *policy) overwrites(op *ir.Op) []*ir.Value {
	switch {
	case p.updates[op]:
		return op.Operands()[:1]
	case len(p.updates) > 0 && op.Contains(func(nested *ir.Op) bool { return p.updates[nested] }):
		return op.Reads()
	}
	return nil
}

// storageOf returns the same value for all the reads of one variable.
func storageOf(v *ir.Value) *ir.Value {
	if read := v.From(tf.ReadVariableOp); read != nil {
		return read.In(0)
	}
	return v
}

func (p *policy) markKnown(op *ir.Op, operands []*ir.Value) {
	placement := p.placements[op]
	unknown := func(v *ir.Value) bool { return !p.known[v] }
	// Folding leaves alone what is large or has regions, so those never become constants.
	large := func(v *ir.Value) bool { return v.Type().Count() > ir.SmallConstant || v.Rank() > 2 }
	isSmall := !slices.ContainsFunc(op.Results(), large)
	isPlain := placement == onDevice && op.Has(ir.Pure) && len(op.Regions()) == 0
	folds := op.Has(ir.ShapeOnly) || isPlain && !slices.ContainsFunc(operands, unknown)
	if placement == asConstant || isSmall && folds {
		for _, result := range op.Results() {
			p.known[result] = true
		}
	}
}

var decodingOps = slices.Concat(tfbuild.Views, []*ir.Def{
	tf.Cast, tf.Transpose, tf.Sub, tf.Mul,
	stablehlo.Convert, stablehlo.Reshape, stablehlo.Transpose, stablehlo.BroadcastInDim, stablehlo.Sub, stablehlo.Mul,
})

func (p *policy) markWeights(op *ir.Op) {
	if !op.Is(decodingOps...) || !p.joinsCluster(op) || op.Out(0).Type().Count() <= ir.SmallConstant {
		return
	}
	varies := func(v *ir.Value) bool { return !isConstant(v) && !p.weights[v] }
	if !slices.ContainsFunc(op.Operands(), varies) {
		p.weights[op.Out(0)] = true
	}
}

func (p *policy) joinsCluster(op *ir.Op) bool {
	return !op.Has(ir.Terminator) && !p.updates[op] && placementOf(op) == onDevice
}

// decidingInputs returns the inputs of a cluster whose values, and not only shapes, decide a shape in it.
func decidingInputs(body *ir.Block) []int {
	needed := map[*ir.Value]bool{}
	for op := body.Last(); op != nil; op = op.Prev() {
		operands := op.StaticOperands()
		if !op.Has(ir.ShapeOnly) && slices.ContainsFunc(op.Results(), func(v *ir.Value) bool { return needed[v] }) {
			operands = op.Operands()
		}
		for _, operand := range operands {
			needed[operand] = true
		}
	}
	var deciding []int
	for i, arg := range body.Args() {
		if needed[arg] {
			deciding = append(deciding, i)
		}
	}
	return deciding
}
