package xla

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// port is how one of a program's inputs or outputs travels.
type port struct {
	split   bool // Each device has an equal run of its first axis. Otherwise each has all of it.
	isState bool // It is a variable's value, which stays on the devices.
}

// adapted is a function as XLA gets it. It takes its inputs and then its weights, and gives its outputs and
// then, if it has guards, a status. All are vectors, which have one layout on any device.
type adapted struct {
	inputs, outputs []port
	weights         []*ir.Constant
	guards
	devices   int
	hasStatus bool
}

// adapt changes a function in place. If some input has a batch that the replicas can share, XLA's partitioner
// spreads the program over them. That adds what collectives it must, so the results are those of one device.
func adapt(fn ir.Func, replicas int) *adapted {
	body, a := fn.Body(), &adapted{devices: 1}
	describe := func(values []*ir.Value, attr string, ways int) (ports []port) {
		state, _ := fn.Attrs[attr].([]int)
		for i, v := range values {
			p := port{isState: slices.Contains(state, i)}
			p.split = ways > 1 && !p.isState && v.Rank() > 0 && v.Type().Count() > 0 && v.Dim(0)%ways == 0
			ports = append(ports, p)
		}
		return ports
	}
	a.inputs = describe(body.Args(), backend.StateInputs, replicas)
	if slices.ContainsFunc(a.inputs, func(p port) bool { return p.split }) {
		a.devices = replicas
	}
	a.outputs = describe(body.Returned(), backend.StateOutputs, a.devices)

	if a.hasStatus = hasGuards(body.Walk()) || len(a.outputs) == 0; a.hasStatus {
		a.yield(body, before(body.First()).Scalar(ir.I32, 0))
	}
	for op := range body.Walk() {
		a.adaptOp(op, body)
	}
	flatten(body)
	fn.Attrs = ir.Attrs{"sym_name": "main"}
	if a.devices > 1 {
		fn.Attrs["arg_attrs"] = a.shardings(a.inputs, len(body.Args()))
		fn.Attrs["res_attrs"] = a.shardings(a.outputs, len(body.Returned()))
	}
	return a
}

var highest = ir.Enum{Dialect: "stablehlo", Kind: "precision", Value: "HIGHEST"}

func (a *adapted) adaptOp(op *ir.Op, body *ir.Block) {
	switch {
	case op.Is(hlo.DotGeneral, hlo.Convolution):
		if op.Attr("precision_config") == nil { // By default a GPU or a TPU would multiply float32 in fewer bits.
			op.SetAttr("precision_config", ir.ListOf(highest, highest))
		}
		sumInFloat32(op)
	case op.Is(hlo.Constant):
		if constant := op.Out(0).Constant(); !constant.Small() && constant.Splat() == nil {
			a.weights = append(a.weights, constant)
			op.Out(0).ReplaceUses(body.AddArg(constant.Type()))
			op.Erase()
		}
	}
}

// sumInFloat32 has a product of 16-bit floats round only once. XLA's CPU convolution would round each partial sum.
func sumInFloat32(op *ir.Op) {
	sum := op.Out(0)
	narrow, uses := sum.Elem(), slices.Clone(sum.Uses())
	if narrow != ir.F16 && narrow != ir.BF16 {
		return
	}
	sum.SetType(ir.Tensor(ir.F32, sum.Shape()...))
	for _, use := range uses {
		use.Op.SetIn(use.Index, before(use.Op).Convert(sum, narrow))
	}
}

func flatten(body *ir.Block) {
	for i, result := range body.Returned() {
		flat := result.Type().WithShape(result.Type().Count())
		body.Last().SetIn(i, before(body.Last()).MakeTyped(hlo.Reshape, flat, nil, result))
	}
	for _, arg := range body.Args() {
		shaped, uses := arg.Type(), slices.Clone(arg.Uses())
		arg.SetType(shaped.WithShape(shaped.Count()))
		view := before(body.First()).MakeTyped(hlo.Reshape, shaped, nil, arg)
		for _, use := range uses {
			use.Op.SetIn(use.Index, view)
		}
	}
}

func (a *adapted) shardings(ports []port, count int) ir.List {
	order := strings.ReplaceAll(strings.Trim(fmt.Sprint(dense.Iota(a.devices)), "[]"), " ", ",")
	list := make(ir.List, count)
	for i := range list {
		sharding := "{replicated}"
		if i < len(ports) && ports[i].split {
			sharding = fmt.Sprintf("{devices=[%d]%s}", a.devices, order)
		}
		list[i] = ir.Attrs{"mhlo.sharding": sharding}
	}
	return list
}
