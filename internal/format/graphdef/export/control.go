package export

import (
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// control writes a loop's or a branch's regions as functions, which take what they read from outside as
// further arguments. A loop carries those unchanged.
func (s *scope) control(op *ir.Op) {
	s.hoistHandles(op)
	captures := op.Captures()
	var functions ir.List
	for i, region := range op.Regions() {
		functions = append(functions, s.graph.function(region, captures, op.Is(tf.WhileRegion) && i == 1))
	}
	inputs, outputs := slices.Concat(op.Operands(), captures), op.Results()
	kind, attrs := "If", ir.Attrs{"Tin": elems(captures), "Tout": elems(outputs)}
	switch op.Def {
	case tf.WhileRegion:
		outputs = slices.Concat(op.Regions()[1].Args(), captures)
		kind, attrs = "While", ir.Attrs{"T": elems(inputs), "cond": functions[0], "body": functions[1]}
	case tf.CaseRegion:
		kind, attrs["branches"] = "Case", functions
	default:
		attrs["Tcond"], attrs["then_branch"], attrs["else_branch"] = ir.I1, functions[0], functions[1]
	}
	node := s.ordered(op, kind, attrs.With("output_shapes", shapes(outputs)), s.names(inputs))
	for i, result := range op.Results() {
		s.tensors[result] = s.tensor(node, "output", i, i)
	}
}

// hoistHandles makes the handles of variables and tables outside the regions, since TensorFlow 2's loader
// finds only those.
func (s *scope) hoistHandles(op *ir.Op) {
	for _, inner := range slices.Collect(op.Walk()) {
		if _, shared := inner.Def.Attrs["shared_name"]; shared {
			op.Block().Insert(inner, op)
			s.op(inner)
		}
	}
}

func (g *Graph) function(region *ir.Block, captures []*ir.Value, carries bool) ir.Symbol {
	inner, signature := newScope(g, true), &tfproto.OpDef{}
	var args []string
	for i, v := range slices.Concat(region.Args(), captures) {
		name := "arg" + strconv.Itoa(i)
		args, inner.tensors[v], inner.taken[name] = append(args, name), name, true
		signature.InputArg = append(signature.InputArg, &tfproto.OpDef_Arg{Name: name, Type: DataType(v.Elem())})
	}
	returned := region.Returned()
	if carries {
		returned = slices.Concat(returned, captures)
	}
	for i := range returned {
		inner.taken["result"+strconv.Itoa(i)] = true
	}
	_, effects := inner.Body(region, args)
	function := &tfproto.Function{Signature: signature, NodeDef: inner.nodes}
	for i, v := range returned {
		name := "result" + strconv.Itoa(i)
		signature.OutputArg = append(signature.OutputArg, &tfproto.OpDef_Arg{Name: name, Type: DataType(v.Elem())})
		function.Ret = append(function.Ret, &tfproto.Function_Binding{Key: name, Value: inner.tensors[v]})
	}
	for _, control := range effects {
		signature.IsStateful, signature.ControlOutput = true, append(signature.ControlOutput, control[1:])
		function.ControlRet = append(function.ControlRet, &tfproto.Function_Binding{
			Key:   control[1:],
			Value: control[1:],
		})
	}
	signature.Name = "region" + strconv.Itoa(len(g.library))
	g.library = append(g.library, function)
	return ir.Symbol(signature.Name)
}
