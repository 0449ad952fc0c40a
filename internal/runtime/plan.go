package runtime

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/kernels"
	"github.com/tensorlathe/lathe/internal/runtime/host/state"
)

// planner turns an optimized function into steps. Each value that passes between steps has a register.
type planner struct {
	policy
	engine    *engine
	numbers   map[*ir.Value]int
	registers []host.Value
	mayPad    bool
	identity  cache.Key // Of the signature, with the clusters so far.
}

func newPlanner(e *engine, fn ir.Func) *planner {
	p := &planner{engine: e, numbers: map[*ir.Value]int{}}
	p.policy = policy{placements: map[*ir.Op]placement{}, known: map[*ir.Value]bool{}, weights: map[*ir.Value]bool{}}
	if !e.config.Device.external {
		p.updates = updatesOfVariables(fn)
	}
	return p
}

func (p *planner) registersOf(values []*ir.Value) []int {
	numbers := make([]int, len(values))
	for i, v := range values {
		number, ok := p.numbers[v]
		if !ok {
			number = len(p.registers)
			p.numbers[v], p.registers = number, append(p.registers, nil)
			if constant := v.Constant(); constant != nil {
				p.registers[number] = constant.Must()
			}
		}
		numbers[i] = number
	}
	return numbers
}

func (p *planner) block(source *ir.Block) *block {
	b := &block{args: p.registersOf(source.Args())}
	var touched [][]*ir.Value
	add := func(op *ir.Op, action action, reads, results []*ir.Value) {
		b.steps = append(b.steps, step{action: action, op: op, reads: p.assignedRegisters(reads)})
		touched = append(touched, slices.Concat(reads, results))
	}
	for _, round := range p.rounds(source) {
		for _, op := range round.single {
			add(op, p.single(op), op.Reads(), op.Results())
		}
		if len(round.cluster) > 0 {
			c, inputs, outputs := p.cluster(round.cluster)
			add(round.cluster[0], c, inputs, outputs)
		}
	}
	b.results = p.registersOf(source.Returned())

	isLocal := func(v *ir.Value) bool { return v.Block() == source && !isConstant(v) }
	kept := map[*ir.Value]bool{}
	for _, v := range slices.Concat(source.Args(), source.Returned()) {
		if isLocal(v) {
			b.locals = append(b.locals, p.numbers[v])
		}
	}
	for _, v := range source.Returned() {
		kept[v] = true
	}
	// A value is dropped after the last step that touches it, so that its memory can go.
	for i, values := range slices.Backward(touched) {
		for _, v := range values {
			if number, ok := p.numbers[v]; ok && !kept[v] && isLocal(v) {
				kept[v] = true
				b.steps[i].release(number)
			}
		}
	}
	return b
}

// assignedRegisters leaves out the values that have no register, such as the constants of a nested cluster.
func (p *planner) assignedRegisters(values []*ir.Value) (numbers []int) {
	for _, v := range values {
		if number, ok := p.numbers[v]; ok {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// release makes s the last step that needs a register. A loop or a branch lets go of it as early as it can, since
// an update within them works in place only on a tensor that no other register holds.
func (s *step) release(register int) {
	s.drops = append(s.drops, register)
	switch action := s.action.(type) {
	case *update:
		action.lastUse = action.lastUse || register == action.in[0]
	case *loop:
		captured := action.cond.needs(register) || action.body.needs(register)
		if slices.Contains(action.in, register) && !captured {
			action.consumed = append(action.consumed, register)
		}
	case *branch:
		for _, region := range action.regions {
			if last := region.lastReader(register); last != nil && !slices.Contains(region.results, register) {
				last.release(register)
			}
		}
	}
}

func (b *block) needs(register int) bool {
	return b.lastReader(register) != nil || slices.Contains(b.results, register)
}

func (b *block) lastReader(register int) *step {
	for i := range slices.Backward(b.steps) {
		if slices.Contains(b.steps[i].reads, register) {
			return &b.steps[i]
		}
	}
	return nil
}

func (p *planner) single(op *ir.Op) action {
	ports := ports{p.registersOf(op.Operands()), p.registersOf(op.Results())}
	switch regions := op.Regions(); op.Def {
	case tf.WhileRegion, stablehlo.While:
		return &loop{ports: ports, cond: p.condition(regions[0]), body: p.block(regions[1])}
	case tf.IfRegion, tf.CaseRegion, stablehlo.If, stablehlo.Case:
		return &branch{ports, dense.Map(regions, p.block), op.Is(tf.IfRegion, stablehlo.If)}
	}
	if p.updates[op] {
		return &update{hostOp: hostOp{ports: ports, kernel: state.UpdateKernel(op), borrows: true}}
	}
	return &hostOp{ports: ports, kernel: kernels.Find(op), borrows: op.Is(tf.AssignVariableOp)}
}

// cluster copies ops into a function of their own, with its own handles to the constants and weights that they read.
func (p *planner) cluster(ops []*ir.Op) (c *cluster, inputs, outputs []*ir.Value) {
	body, mapping, inside := ir.NewBlock(), ir.Mapping{}, map[*ir.Op]bool{}
	var add func(op *ir.Op)
	add = func(op *ir.Op) {
		for _, v := range op.Reads() {
			switch {
			case mapping[v] != nil:
			case isConstant(v) || p.weights[v]:
				add(v.Producer())
			default:
				inputs, mapping[v] = append(inputs, v), body.AddArg(v.Type())
			}
		}
		body.Insert(op.Clone(mapping), nil)
	}
	for _, op := range ops {
		add(op)
		for nested := range op.Walk() {
			inside[nested] = true
		}
	}
	for _, op := range ops {
		for _, result := range op.Results() {
			needsIt := func(use ir.Use) bool {
				makesItsOwn := p.weights[result] && p.joinsCluster(use.Op)
				return !inside[use.Op] && !makesItsOwn
			}
			if slices.ContainsFunc(result.Uses(), needsIt) {
				outputs = append(outputs, result)
			}
		}
	}
	body.Insert(ir.NewOp(ir.State{Def: ir.Return, Operands: mapping.All(outputs)}), nil)
	c = &cluster{engine: p.engine, body: body, deciding: decidingInputs(body), mayPad: p.mayPad}
	c.ports = ports{in: p.registersOf(inputs), out: p.registersOf(outputs)}
	c.identity = p.identify(body, inputs, outputs)
	if p.engine.config.Device.external {
		c.state = stateAttrs(inputs, outputs, c.deciding)
	}
	return c, inputs, outputs
}

// stateAttrs tells a device which of a program's arguments and results are the values of variables.
func stateAttrs(inputs, outputs []*ir.Value, deciding []int) ir.Attrs {
	var read, assigned []int
	for position, i := range stablehlo.OtherAxes(len(inputs), deciding) {
		if inputs[i].From(tf.ReadVariableOp) != nil {
			read = append(read, position)
		}
	}
	for i, output := range outputs {
		if slices.ContainsFunc(output.Uses(), func(use ir.Use) bool { return use.Op.Is(tf.AssignVariableOp) }) {
			assigned = append(assigned, i)
		}
	}
	return ir.Attrs{backend.StateInputs: read, backend.StateOutputs: assigned}
}

// isFresh reports whether a function's result is a cluster's, and no step can have kept a view of it.
func (p *planner) isFresh(result *ir.Value) bool {
	returned := 0
	for _, use := range result.Uses() {
		if use.Op.Is(ir.Return) {
			returned++
		} else if p.placements[use.Op] != onDevice {
			return false
		}
	}
	return returned == 1 && p.placements[result.Producer()] == onDevice
}
