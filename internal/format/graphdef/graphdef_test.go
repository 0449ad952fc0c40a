package graphdef_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/tensor"
)

// node writes a node on floats, given as "name = Op input input", with further fields in text format.
func node(line string, fields ...string) string {
	words := strings.Fields(line)
	text := fmt.Sprintf("node { name: %q op: %q", words[0], words[2])
	for _, input := range words[3:] {
		text += fmt.Sprintf(" input: %q", input)
	}
	types := attr("T", "type: DT_FLOAT") + attr("dtype", "type: DT_FLOAT")
	return text + " " + strings.Join(fields, " ") + types + " }\n"
}

func attr(name, value string) string {
	return fmt.Sprintf(" attr { key: %q value { %s } }", name, value)
}

func constant(name, value string) string {
	return node(name+" = Const", attr("value", "tensor { "+value+" }"))
}

var (
	x   = node("x = Placeholder")
	two = constant("two", "dtype: DT_FLOAT float_val: 2")
)

func read(t *testing.T, text string, feeds, fetches []string) (ir.Module, error) {
	t.Helper()
	var graph tfproto.Graph
	if err := prototext.Unmarshal([]byte(text), &graph); err != nil {
		t.Fatal(err)
	}
	return graphdef.Frozen(t.Context(), &graph, feeds, fetches)
}

// run returns the results, as text, of a graph whose every input is input.
func run(t *testing.T, text string, input float32, feeds, fetches []string) string {
	t.Helper()
	module, err := read(t, text, feeds, fetches)
	if err == nil {
		err = ir.Verify(module)
	}
	if err != nil {
		return err.Error()
	}
	inputs := map[string]*tensor.Tensor{}
	for _, name := range saved.Signatures(module)[0].Inputs {
		inputs[name] = tensor.Scalar(input)
	}
	model, err := runtime.Load(t.Context(), module, runtime.Config{Device: runtime.Reference})
	if err != nil {
		return err.Error()
	}
	defer model.Close()
	outputs, err := model.Call(t.Context(), model.Signature(graphdef.SignatureKey), inputs)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(outputs)
}

func TestGraphs(t *testing.T) {
	branch := x + two + node("p = Greater x two") + node("s = Switch x p") +
		node("big = Mul s:1 two") + node("small = Neg s")
	variable := x + two + node("v = VariableV2") + node("set = Assign v x") + node("add = AssignAdd v two ^set")
	function := func(body string) string {
		return `library { function { signature { name: "f" input_arg { name: "a" type: DT_FLOAT }` +
			` output_arg { name: "r" type: DT_FLOAT } }` +
			strings.ReplaceAll(body, "node {", "node_def {") + ` ret { key: "r" value: "n:y:0" } } }`
	}
	for name, c := range map[string]struct{ graph, feeds, fetches, want string }{
		"nodes in any order": {node("y = Mul n two") + node("n = Neg x") + two + x, "", "", "map[y:float32[] -6]"},
		"unneeded ops": {
			x + node("y = Neg x") + node("z = Mystery x nowhere"),
			"", "y", "map[y:float32[] -3]",
		},
		"fed past an unknown op": {x + node("m = Mystery x") + node("y = Neg m:1"), "m:1", "y", "map[y:float32[] -3]"},
		"stale shapes": {
			x + node("y = Neg x", attr("_output_shapes", "list { shape { dim { size: 9 } } }")),
			"", "", "map[y:float32[] -3]",
		},
		"short constant": {
			constant("c", "dtype: DT_INT8 tensor_shape { dim { size: 4 } } int_val: [1, -2]"),
			"", "c", "map[c:int8[4] [1 -2 -2 -2]]",
		},
		"half constant": {
			constant("c", "dtype: DT_HALF tensor_shape { dim { size: 2 } } half_val: 15872"),
			"", "c", "map[c:float16[2] [1.5 1.5]]",
		},
		"control edges":     {node("y = Identity v ^add") + variable, "", "y", "map[y:float32[] 5]"},
		"function as an op": {x + node("y = f x") + function(node("n = Neg a")), "", "", "map[y:float32[] -3]"},
		"branch": {
			branch + node("y = Merge small big"),
			"", "y y:1", "map[y:float32[] 6 y:1:int32[] 1]",
		},
		"branch value used after its merge": {
			branch + node("m = Merge small big") + node("t = Switch m p") +
				node("sum = AddV2 t:1 big") + node("y = Merge t sum"),
			"", "y", "map[y:float32[] 12]",
		},
		"body reads the test": {
			x + two + node("e = Enter x") + node("k = Enter two") + node("m = Merge e next") +
				node("twice = Mul m k") + node("cube = Pow twice k") +
				constant("limit", "dtype: DT_FLOAT float_val: 1000") + node("less = Less cube limit") +
				node("go = LoopCond less") + node("s = Switch m go") +
				node("sum = AddV2 s:1 twice") + node("next = NextIteration sum") + node("y = Exit s"),
			"", "y", "map[y:float32[] 27]",
		},

		"unknown ops": {
			x + node("a = Mystery x") + node("b = Enigma a") + node("c = Mystery b") + node("y = Neg c"),
			"", "", "Enigma, Mystery\n  note: Enigma at b\n  note: Mystery at a, c\n",
		},
		"no such tensor":  {x, "", "y", `no tensor named "y"`},
		"no such output":  {x + node("y = Neg x"), "", "y:1", "y: this Neg has 1 outputs"},
		"missing input":   {node("y = Neg x"), "", "y", `y: its input "x" is not in the graph`},
		"unfed":           {x + node("w = Placeholder") + node("y = Mul x w"), "x", "y", "--feed w"},
		"cycle":           {node("a = Neg b") + node("b = Neg a"), "", "a", "a: this node depends on itself"},
		"inside a branch": {branch, "", "big", "big: this tensor is inside a loop or a branch"},
		"lopsided merge": {
			branch + node("q = Less x two") + node("t = Switch x q") + node("y = Merge big t"),
			"", "y", "y: the inputs of this Merge",
		},
		"no value":  {variable + node("y = Neg v"), "", "y", `y: the variable "v" has no value`},
		"recursion": {x + node("y = f x") + function(node("n = f a")), "", "", `"f" calls itself`},
		"wrong arg shapes": {
			x + node("y = f x") + function(node("n = Neg a")+attr("_input_shapes", "list { shape {} shape {} }")),
			"", "", "f: this function takes 1 arguments, but its _input_shapes lists 2",
		},
	} {
		got := run(t, c.graph, 3, strings.Fields(c.feeds), strings.Fields(c.fetches))
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestALongChainListedBackwards(t *testing.T) {
	const length = 20000
	graph := &tfproto.Graph{}
	for i := range length {
		graph.Node = append(graph.Node, &tfproto.Node{
			Name:  fmt.Sprint("n", i),
			Op:    "Neg",
			Input: []string{fmt.Sprint("n", i+1)},
		})
	}
	value := &tfproto.AttrValue{Value: &tfproto.AttrValue_Tensor{Tensor: &tfproto.Tensor{
		Dtype:    tfproto.DataType_DT_FLOAT,
		FloatVal: []float32{4},
	}}}
	graph.Node = append(graph.Node, &tfproto.Node{
		Name: fmt.Sprint("n", length),
		Op:   "Const",
		Attr: []*tfproto.Attr{{Key: "value", Value: value}},
	})
	module, err := graphdef.Frozen(t.Context(), graph, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	body := saved.Signatures(module)[0].Func.Body()
	first := body.First().Out(0).Constant()
	if first == nil || dense.Ints(first.Must())[0] != 4 || body.Last().Prev().Loc.Node != "n0" {
		t.Errorf("the ops run from %v to %v", body.First().Loc, body.Last().Prev().Loc)
	}
}
