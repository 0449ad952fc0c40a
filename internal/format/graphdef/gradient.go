package graphdef

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Gradient is a function of the library that gives a node's gradients in place of its op's own rule. It
// takes the node's inputs if TakesInputs, then the gradients of its first outputs, and then its captures.
type Gradient struct {
	Function    string
	TakesInputs bool
	Captures    []Capture
	Receivers   []int // For each result, the input whose gradient it is.
}

// gradientName returns the name under which a node's custom gradient was registered, or "".
func gradientName(n *tfproto.Node) string {
	name := string(tfproto.Find(n.Attr, tfproto.GradientName).GetS())
	if name == n.Op || strings.HasSuffix(n.Op, "PartitionedCall") { // TensorFlow 2.0 named a call's ordinary gradient.
		return ""
	}
	return name
}

func (o *Origin) hasGradient(n *tfproto.Node) bool {
	return gradientName(n) != "" || o.gradientOf[n.Op] != ""
}

// gradientFor returns a node's custom gradient. It throws if the file has only its name.
func (o *Origin) gradientFor(n *tfproto.Node, inputs int) Gradient {
	name := gradientName(n)
	if own := tfproto.Find(n.Attr, tfproto.GradientFunction); own != nil {
		g := Gradient{Function: own.GetFunc().GetName(), TakesInputs: true}
		for _, input := range tfproto.Find(n.Attr, tfproto.GradientReceivers).GetList().GetI() {
			g.Receivers = append(g.Receivers, int(input))
		}
		return g
	}
	if name == "" {
		return Gradient{Function: o.gradientOf[n.Op], TakesInputs: true, Receivers: dense.Iota(inputs)}
	}
	g, saved := o.Gradients[name]
	if !saved {
		diag.Throw(diag.Errorf("the model does not hold this node's custom gradient, %s", name).
			Fix("save it with tf.saved_model.SaveOptions(experimental_custom_gradients=True), " +
				"or train only the variables that come after it"))
	}
	return g
}

func carriesGradient(v *ir.Value) bool { return v.Type().IsFloat() || v.Type().IsComplex() }

// attachGradient passes a node's outputs through a gradient.Custom. A gradient that cannot be read is an
// error only when it is asked for.
func (b *body) attachGradient(n *node, data []value) {
	where := diag.Node(n.Name)
	read := func(values []value) (all []*ir.Value) {
		for _, v := range values {
			all = append(all, b.read(v, n.scope, where))
		}
		return all
	}
	inputs, outputs := read(data), read(n.outputs)
	passed := slices.DeleteFunc(dense.Iota(len(outputs)), func(i int) bool { return !carriesGradient(outputs[i]) })
	if len(passed) == 0 {
		return
	}
	state := ir.State{Def: training.CustomGradient, Operands: dense.Pick(outputs, passed), Loc: where}
	region := ir.NewBlock()
	within, receivers, yielded := ir.AtEnd(region, where), []*ir.Value(nil), []*ir.Value(nil)
	seed := func(output int) *ir.Value {
		diag.Require(output < len(outputs), "the custom gradient takes more gradients than the node has outputs")
		switch v := outputs[output]; {
		case carriesGradient(v):
			return within.MakeTyped(training.GradientSeed, v.Type(), ir.Attrs{"index": slices.Index(passed, output)}, v)
		case v.Type().DType() != 0:
			return within.MakeTyped(tf.ZerosLike, v.Type(), nil, v)
		}
		return outputs[output]
	}
	err := diag.Attempt(where, func() {
		positions, gradients := b.callGradient(within, n, inputs, seed)
		for i, position := range positions {
			isInput := position >= 0 && position < len(inputs)
			diag.Require(isInput, "the custom gradient gives more gradients than the node has inputs")
			diag.Require(inputs[position].Type().DType() != 0,
				"the custom gradient is of a variable's handle or of a list, not of a tensor")
			if carriesGradient(inputs[position]) {
				receivers, yielded = append(receivers, inputs[position]), append(yielded, gradients[i])
			}
		}
	})
	within.Create(ir.State{Def: tf.Yield, Operands: yielded})
	if state.Regions = []*ir.Block{region}; err != nil {
		ir.NewOp(ir.State{Def: training.CustomGradient, Regions: state.Regions}).Erase() // So that it uses nothing.
		state.Regions, state.Attrs = nil, refusalOf(err)
		receivers = slices.DeleteFunc(inputs, func(v *ir.Value) bool { return !carriesGradient(v) })
	}
	state.Operands = append(state.Operands, receivers...)
	state.Results = ir.Types(state.Operands)
	custom := n.scope.add(state)
	for i, output := range passed {
		n.outputs[output] = value{Value: custom.Out(i)}
	}
}

func refusalOf(err error) ir.Attrs {
	attrs := ir.Attrs{"cause": err.Error(), "fix": "train only the variables that come after it"}
	if fault, ok := errors.AsType[*diag.Error](err); ok {
		if attrs["cause"] = fault.Message; fault.Fix != "" {
			attrs["fix"] = fault.Fix
		}
	}
	return attrs
}

// callGradient returns the gradients of some of a node's inputs, and their positions.
func (b *body) callGradient(
	within *ir.Builder, n *node, inputs []*ir.Value, seed func(output int) *ir.Value,
) ([]int, []*ir.Value) {
	if gradientName(n.Node) == "Identity" { // The usual straight-through estimator of gradient_override_map.
		diag.Require(len(inputs) == 1, "this %s has the gradient of Identity, but %d inputs", n.Op, len(inputs))
		return []int{0}, []*ir.Value{seed(0)}
	}
	g := b.gradientFor(n.Node, len(inputs))
	symbol, signature := b.importFunction(g.Function), b.library[g.Function].GetSignature()
	var args []*ir.Value
	if g.TakesInputs {
		args = slices.Clone(inputs)
	}
	for output := range len(signature.InputArg) - len(args) - len(g.Captures) {
		args = append(args, seed(output))
	}
	for _, capture := range g.Captures {
		args = append(args, b.captured(n, capture))
	}
	diag.Require(len(args) == len(signature.InputArg) && len(g.Receivers) == len(signature.OutputArg),
		"the custom gradient %q does not take and give plain tensors, one for each of the node's", g.Function)
	call := ir.NewOp(ir.State{Def: tf.LegacyCall, Operands: args, Attrs: ir.Attrs{"f": symbol}, Loc: within.Loc})
	for _, result := range signature.OutputArg {
		call.AddResult(ir.Unranked(Elem(result.GetType())))
	}
	return g.Receivers, within.Insert(call).Results()
}
