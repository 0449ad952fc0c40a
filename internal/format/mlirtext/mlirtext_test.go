package mlirtext

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

type failer interface{ Fatalf(string, ...any) }

func parsed(t failer, text string) ir.Module {
	m, err := Parse("test.mlir", []byte(text))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return m
}

func printed(t failer, m ir.Module) string {
	var text strings.Builder
	if err := Print(&text, m); err != nil {
		t.Fatalf("%v", err)
	}
	return text.String()
}

func attrOf(t failer, text string) any {
	return parsed(t, `"x.y"() {a = `+text+`} : () -> ()`).Body().First().Attrs["a"]
}

func textOf(t failer, attr any) string {
	m := ir.NewModule()
	m.Body().Insert(ir.NewOp(ir.State{Def: ir.Lookup("x.y"), Attrs: ir.Attrs{"a": ir.List{attr}}}), nil)
	_, text, _ := strings.Cut(printed(t, m), "{a = [")
	return strings.TrimSuffix(text, "]} : () -> ()\n}\n")
}

const program = `module @m attributes {x.flag} {
  func.func private @declared(tensor<f32>) -> (i32, i1)
  func.func @main(%arg0: tensor<?x3xf32> {x.name = "in"}) -> (tensor<f32> {x.name = "out"}) attributes {x.n = 1 : i64} {
    %0:2 = "x.pair"(%arg0) ({
    ^bb0(%arg1: i32):
      "x.yield"(%arg1, %arg0) : (i32, tensor<?x3xf32>) -> ()
    }, {
    }) {"odd name" = @"a/b"} : (tensor<?x3xf32>) -> (i1, tensor<f32>) loc(fused["a", "b"])
    return %0#1 : tensor<f32> loc("end")
  }
}
`

func TestProgramsRoundTrip(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        program,
		"BOM and CRLF": "\uFEFF// A comment.\r\n" + strings.ReplaceAll(program, "\n", "\r\n"),
	} {
		if got := printed(t, parsed(t, text)); got != program {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	got := printed(t, parsed(t, `
!t = tensor<2xf32>
#one = 1 : i32
"builtin.module"() ({
  "func.func"() <{function_type = (!t) -> !t, sym_name = "f"}> ({
  ^entry(%x: !t loc("x")):
    %a, %b = "x.two"(%x) <{p = #one}> {q} : (!t) -> (!t, !t) loc(#loc2)
    %c = call @f(%b) : (!t) -> !t loc("f.py":1:2 to :9)
    "func.return"(%c) : (!t) -> () loc(unknown)
  }) : () -> ()
}) : () -> ()
#loc1 = loc("layer"("f.py":3:4))
#loc2 = loc(callsite(#loc1 at #loc2))
{-# dialect_resources: {} #-}`))
	want := `module {
  func.func @f(%arg0: tensor<2xf32>) -> tensor<2xf32> {
    %0:2 = "x.two"(%arg0) {p = 1 : i32, q} : (tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) loc("layer")
    %1 = "func.call"(%0#1) {callee = @f} : (tensor<2xf32>) -> tensor<2xf32>
    return %1 : tensor<2xf32>
  }
}
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTypes(t *testing.T) {
	quant := ir.Quant{
		Storage:    ir.I8,
		Expressed:  ir.F32,
		Min:        -127,
		Max:        127,
		Axis:       1,
		Scales:     []float64{0.5, 0.1},
		ZeroPoints: []int64{0, -3},
	}
	for _, want := range []*ir.Type{
		ir.I1, ir.Signed(4), ir.U64, ir.BF16, ir.Float("f8E4M3FN", 8), ir.C64,
		ir.String, ir.Token, ir.None, ir.UnknownElem,
		ir.Tensor(ir.F32), ir.Tensor(ir.F32, 0, 0, -1), ir.Unranked(ir.I1), ir.Bounded(ir.F16, []int{-1, 2}, []int{
			8, -1,
		}),
		ir.Tensor(ir.Resource(ir.Tensor(ir.F32, 3))), ir.Variant(), ir.Tuple(), ir.Tuple(ir.I32, ir.Tuple(ir.F32)),
		ir.FuncType(nil, nil), ir.FuncType([]*ir.Type{ir.I8}, []*ir.Type{ir.FuncType(nil, []*ir.Type{ir.I8})}),
		ir.Quantized(quant),
		ir.Quantized(ir.Quant{
			Storage:    ir.U8,
			Expressed:  ir.F32,
			Max:        255,
			Axis:       -1,
			Scales:     []float64{1e-3},
			ZeroPoints: []int64{128},
		}),
		ir.Opaque(`!x.y<(a) -> b, ">">`), ir.Opaque("memref<2xf32>"), ir.Opaque("tensor<2xf32, #x.sparse<1>>"),
	} {
		if got, err := ParseType(want.String()); got != want {
			t.Errorf("%v: got %v, %v", want, got, err)
		}
	}
}

func TestAttributes(t *testing.T) {
	for text, want := range map[string]any{
		"true": true, `"a\22\0A\C3\A9"`: "a\"\né", "-3 : i64": -3, "0.1 : f32": float32(0.1), "1.0e-07 : f64": 1e-7,
		"0xFF800000 : f32":       float32(math.Inf(-1)),
		"-1 : i8":                ir.Number{Type: ir.I8, Int: -1},
		"1.5 : f16":              ir.Number{Type: ir.F16, Float: 1.5},
		"array<i64>":             []int{},
		"array<i64: 1, -2>":      []int{1, -2},
		"array<i1: true, false>": []bool{true, false},
		`[unit, {a = f32}]`:      ir.List{ir.Unit{}, ir.Attrs{"a": ir.F32}},
		"#tf_type.shape<*>":      ir.Shape{},
		"#tf_type.shape<>":       ir.Shape{Ranked: true},
		"#tf_type.shape<0x?x3>":  ir.Shape{Ranked: true, Sizes: []int{0, -1, 3}},
		"#stablehlo<comparison_direction LT>": ir.Enum{
			Dialect: "stablehlo",
			Kind:    "comparison_direction",
			Value:   "LT",
		},
		"#x.dims<a = [1, 2], b = 3, none = []>": ir.Record{
			Name:   "x.dims",
			Fields: ir.Attrs{"a": []int{1, 2}, "b": 3, "none": []int{}},
		},
		"#stablehlo.conv<[b, 1, 0, f]x[o, i, 0, 1]->[f, b, 0, 1]>": ir.Record{Name: "stablehlo.conv", Fields: ir.Attrs{
			"input_batch_dimension":           0,
			"input_feature_dimension":         3,
			"input_spatial_dimensions":        []int{2, 1},
			"kernel_input_feature_dimension":  1,
			"kernel_output_feature_dimension": 0,
			"kernel_spatial_dimensions":       []int{2, 3},
			"output_batch_dimension":          1,
			"output_feature_dimension":        0,
			"output_spatial_dimensions":       []int{2, 3},
		}},
	} {
		if got := attrOf(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %#v", text, got)
		}
		if got := textOf(t, want); got != text {
			t.Errorf("%s is printed as %s", text, got)
		}
	}
	for _, text := range []string{
		"array<i32: 1>", "@a::@b", "#x.y<a = f32>", "affine_map<(d0) -> (d0)>", "3 : index", `"s" : i32`,
		"dense_resource<blob> : tensor<2xf32>", "dense<1.5> : tensor<f80>",
	} {
		if got := attrOf(t, text); got != ir.Verbatim(text) {
			t.Errorf("%s is read as %#v", text, got)
		}
	}
}

func TestConstants(t *testing.T) {
	for text, want := range map[string]*tensor.Tensor{
		"dense<[[1, -2], [255, 0x10]]> : tensor<2x2xi8>":   dense.Of([]int8{1, -2, -1, 16}, 2, 2),
		"dense<1.5> : tensor<3xf32>":                       dense.Vector[float32](1.5, 1.5, 1.5),
		`dense<"0x0000803F00000040"> : tensor<2xf32>`:      dense.Vector[float32](1, 2),
		`dense<"0x0100"> : tensor<2xi16>`:                  dense.Vector[int16](1, 1),
		`dense<"0x0F07"> : tensor<2xi4>`:                   dense.Vector[int8](-1, 7),
		`dense<"0x05"> : tensor<3xi1>`:                     dense.Vector(true, false, true),
		"dense<[true, 0]> : tensor<2xi1>":                  dense.Vector(true, false),
		"dense<[(1.0,-2.0)]> : tensor<1xcomplex<f32>>":     dense.Vector[complex64](1 - 2i),
		`dense<["0x", ""]> : tensor<2x!tf_type.string>`:    dense.Vector("0x", ""),
		"dense<> : tensor<2x0xf32>":                        dense.Zeros(tensor.Float32, 2, 0),
		"dense<18446744073709551615> : tensor<ui64>":       tensor.Scalar[uint64](math.MaxUint64),
		"dense<[-9223372036854775808, 0]> : tensor<2xi64>": dense.Vector[int64](math.MinInt64, 0),
	} {
		constant := attrOf(t, text).(*ir.Constant)
		again := attrOf(t, textOf(t, constant)).(*ir.Constant)
		if !constant.Must().Equal(want) || !again.Must().Equal(want) {
			t.Errorf("%s is read as %v, and then as %v", text, constant.Must(), again.Must())
		}
	}
}

func TestAnyBitsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dtype := tensor.DType(rapid.IntRange(int(tensor.Int8), int(tensor.Complex128)).Draw(t, "dtype"))
		want := dense.Zeros(dtype, rapid.SampledFrom([]int{1, 2, 60}).Draw(t, "rows"), 2)
		copy(want.Bytes(), rapid.SliceOfN(rapid.Byte(), len(want.Bytes()), len(want.Bytes())).Draw(t, "bytes"))
		if got := attrOf(t, textOf(t, ir.ConstantOf(want))).(*ir.Constant).Must(); !got.Equal(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestFaults(t *testing.T) {
	_, err := Parse("f.mlir", []byte("func.func @f() {\r\n\treturn %x : i32\r\n}"))
	want := "f.mlir:2:9: %x is not defined before this use\n   return %x : i32\n          ^"
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v", err)
	}
	for text, want := range map[string]string{
		`"a.b"() {a = dense<[1, 2]> : tensor<3xi32>} : () -> ()`:   "have shape [2]",
		`"a.b"() {a = dense<[[1], 2]> : tensor<2xi32>} : () -> ()`: "those before it",
		`"a.b"() {a = 256 : i8} : () -> ()`:                        "not a value of i8",
		`"a.b"() {a = 1, a = 2} : () -> ()`:                        "given twice",
		`%a:2 = "a.b"() : () -> i1`:                                "do not match",
		`func.func @f(%a: i1) -> i8 { return %a : i1 }`:            "is declared as",
		`func.func @f(%a: i1) -> i8 { return %a : i8 }`:            "operand 0 is i1",
		`%0 = tensor.empty() : i32`:                                "generic form",
		`"a.b"() : () -> tensor<99999999999x99999999999xf32>`:      "too many elements",
		`"a.b"() {a = ` + strings.Repeat("[", 100_000):             "levels deep",
	} {
		if _, err := Parse("f.mlir", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestCutTextIsRefusedWithAPlace(t *testing.T) {
	for end := 1; end < len(program)-1; end++ {
		if _, err := Parse("f.mlir", []byte(program[:end])); err == nil || !strings.HasPrefix(err.Error(), "f.mlir:") {
			t.Errorf("cut at %d: got %v", end, err)
		}
	}
}
