package eager

import (
	"encoding/binary"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Func is a function of tensors.
type Func func(args ...*Tensor) ([]*Tensor, error)

// keptTraces bounds the combinations of device, dtypes and shapes for which a function stays compiled.
const keptTraces = 64

// Trace returns f as a compiled function, in which ops are fused and need no round trip through Go.
//
// The first call with some dtypes and shapes runs f on tensors that have no values yet, and records the ops.
// So whatever else f does happens only then, and a tensor that it reads from outside is compiled in as a
// constant. A random op draws new numbers on each call. Use [Cond] and [While] to decide on values.
func Trace(f Func) Func {
	type key struct {
		device *Device
		types  string
	}
	kernels := diag.Must(lru.New[key, *kernel](keptTraces))
	var call Func
	call = func(args ...*Tensor) (_ []*Tensor, err error) {
		defer diag.InvalidInput.Catch(&err)
		d := diag.Must(deviceOf(nil, args))
		switch {
		case d.trace != nil:
			return f(args...)
		case d.members != nil:
			return d.onMembers(args, func(_ *Device, components []*Tensor) ([]*Tensor, error) {
				return call(components...)
			})
		}
		wanted := key{d, describe(args)}
		k, ok := kernels.Get(wanted)
		if !ok {
			k = d.newKernel(record(d, f, args))
			kernels.Add(wanted, k)
		}
		if t := k.mustJoin(d); t != nil {
			return f(t.handles(t.nodes(args))...)
		}
		return k.run(d, args, nil)
	}
	return call
}

func describe(args []*Tensor) string {
	var key []byte
	for _, arg := range args {
		value, ok := arg.value.(*tensor.Tensor)
		if !ok {
			key = appendText(append(key, 0), arg.opaque.String())
			continue
		}
		key = binary.AppendUvarint(append(key, byte(value.DType())), uint64(value.Rank()))
		for axis := range value.Rank() {
			key = binary.AppendUvarint(key, uint64(value.Dim(axis)))
		}
	}
	return string(key)
}

// trace records the ops of one call of a Go function, and of those that it calls.
type trace struct {
	base, device *Device
	block        *ir.Block // Where ops go now. It is nil once the function has returned.
	inScope      map[*ir.Block]bool
	facts        *ir.Facts
	constants    map[*tensor.Tensor]*ir.Constant
}

func record(d *Device, f Func, args []*Tensor) *ir.Block {
	t := &trace{
		base:      d,
		inScope:   map[*ir.Block]bool{},
		facts:     ir.NewFacts(),
		constants: map[*tensor.Tensor]*ir.Constant{},
	}
	t.device = &Device{name: "a trace on " + d.name, trace: t}
	leave := d.active.enter(t)
	defer leave()
	return t.region(f, typesOf(args), ir.Return)
}

func typesOf(tensors []*Tensor) []*ir.Type {
	types := make([]*ir.Type, len(tensors))
	for i, t := range tensors {
		types[i] = t.typ()
	}
	return types
}

// region records a call of f in a new block, which may read the values of those around it.
func (t *trace) region(f Func, args []*ir.Type, terminator *ir.Def) *ir.Block {
	diag.Require(f != nil, "the function is nil")
	outer, block := t.block, ir.NewBlock(args...)
	t.block, t.inScope[block] = block, true
	defer func() { t.block, t.inScope[block] = outer, false }()
	results := t.nodes(diag.Must(f(t.handles(block.Args())...)))
	t.builder("result").Create(ir.State{Def: terminator, Operands: results})
	return block
}

func (t *trace) builder(name string) *ir.Builder {
	if t.block == nil {
		diag.Throw(diag.Errorf("a tensor is used after the traced function that made it has returned").
			Fix("return it from the function"))
	}
	return ir.AtEnd(t.block, diag.Node(name))
}

func (t *trace) handles(values []*ir.Value) []*Tensor {
	handles := make([]*Tensor, len(values))
	for i, v := range values {
		handles[i] = &Tensor{device: t.device, node: v}
	}
	return handles
}

// nodes returns what stands for some tensors where ops go now.
func (t *trace) nodes(tensors []*Tensor) []*ir.Value {
	diag.Must(deviceOf(t.device, tensors))
	nodes := make([]*ir.Value, len(tensors))
	for i, x := range tensors {
		if nodes[i] = x.node; x.node != nil {
			diag.Require(t.inScope[x.node.Block()],
				"a tensor is used outside the function, branch or loop that made it")
			continue
		}
		value, ok := x.value.(*tensor.Tensor)
		diag.Require(ok, "a traced function can use a resource or a list only as an argument")
		if t.constants[value] == nil {
			t.constants[value] = ir.ConstantOf(value)
		}
		nodes[i] = tf.Constant(t.builder("constant"), t.constants[value])
	}
	return nodes
}

func (t *trace) capture(x *Tensor) (captured *Tensor) {
	err := diag.InvalidInput.Try(diag.Location{}, func() { captured = t.handles(t.nodes([]*Tensor{x}))[0] })
	if err != nil {
		return failed(err)
	}
	return captured
}

func (t *trace) add(name string, attrs Attrs, operands []*Tensor) (results []*Tensor, err error) {
	err = diag.InvalidInput.Try(diag.Node(name), func() {
		op, _ := create(t.builder(name), name, attrs, t.nodes(operands))
		for i, typ := range diag.Must(t.facts.Infer(op)) {
			op.Out(i).SetType(typ)
		}
		results = t.handles(op.Results())
	})
	return results, err
}

// isolate gives a finished block its own constants, and further arguments for the other values that it
// reads from outside. It returns those values.
func isolate(block *ir.Block) (outer []*ir.Value) {
	for _, v := range block.Captures() {
		var own *ir.Value
		if constant := v.Constant(); constant != nil {
			own = tf.Constant(ir.Before(block.First()), constant)
		} else {
			own, outer = block.AddArg(v.Type()), append(outer, v)
		}
		for _, use := range slices.Clone(v.Uses()) {
			if block.Encloses(use.Op.Block()) {
				use.Op.SetIn(use.Index, own)
			}
		}
	}
	return outer
}
