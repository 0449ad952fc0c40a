package mlirtext

import (
	"strings"
	"testing"

	_ "github.com/tensorlathe/lathe/internal/dialect/tf"
	// For its shape rules.
)

func reprinted(t *testing.T, text string) string {
	t.Helper()
	m, _, err := ReadAsTool("m.mlir", []byte(strings.ReplaceAll(text, "VEC", "tensor<2xf32>")))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var printed strings.Builder
	if err := Print(&printed, m); err != nil {
		t.Fatal(err)
	}
	return printed.String()
}

func TestPrettyFormsMeanTheGenericOnes(t *testing.T) {
	for _, c := range []struct{ pretty, generic string }{
		{
			`%0 = tfl.add %x, %x {fused_activation_function = "NONE"} : VEC`,
			`%0 = "tfl.add"(%x, %x) {fused_activation_function = "NONE"} : (VEC, VEC) -> VEC`,
		},
		{
			`%0 = tfl.less(%x, %x) : (VEC, VEC) -> tensor<2xi1>`,
			`%0 = "tfl.less"(%x, %x) : (VEC, VEC) -> tensor<2xi1>`,
		},
		{
			`%0 = arith.constant 3 : index`,
			`%0 = "arith.constant"() {value = 3 : index} : () -> index`,
		},
		{
			`%0 = arith.cmpf olt, %x, %x : VEC`,
			`%0 = "arith.cmpf"(%x, %x) {predicate = 4} : (VEC, VEC) -> tensor<2xi1>`,
		},
		{
			`%0 = quant.qcast %x : VEC to tensor<2x!quant.uniform<i8:f32, 1.0>>`,
			`%0 = "quant.qcast"(%x) : (VEC) -> tensor<2x!quant.uniform<i8:f32, 1.0>>`,
		},
		{
			`%0 = stablehlo.slice %x [0:2:2] : (VEC) -> tensor<1xf32>`,
			`%0 = "mhlo.slice"(%x) {start_indices = dense<0> : tensor<1xi64>,
				limit_indices = array<i64: 2>, strides = array<i64: 2>} : (VEC) -> tensor<1xf32>`,
		},
		{
			`%0:3 = tf_executor.Switch %x, %p : VEC`,
			`%0:3 = "tf_executor.Switch"(%x, %p) : (VEC, tensor<i1>) -> (VEC, VEC, !tf_executor.control)`,
		},
		{
			`%0:2 = tf_executor.Enter %x frame "f" constant : VEC`,
			`%0:2 = "tf_executor.Enter"(%x) {frame_name = "f", is_constant = true, parallel_iterations = 10}
				: (VEC) -> (VEC, !tf_executor.control)`,
		},
		{
			`%0:3 = tf_executor.NextIteration.Source : VEC tf_executor.NextIteration.Sink [%0#1] %x : VEC`,
			`%0:3 = "tf_executor.NextIteration.Source"() : () -> (VEC, !tf_executor.token, !tf_executor.control)
			"tf_executor.NextIteration.Sink"(%0#1, %x) : (!tf_executor.token, VEC) -> ()`,
		},
		{
			"%0 = tf_executor.ControlTrigger\n%1 = tf_executor.ControlTrigger %0",
			`%0 = "tf_executor.ControlTrigger"() : () -> !tf_executor.control
			%1 = "tf_executor.ControlTrigger"(%0) : (!tf_executor.control) -> !tf_executor.control`,
		},
		{
			`tf_executor.graph { %c = tf_executor.island {} }`,
			`"tf_executor.graph"() ({
				%c = "tf_executor.island"() ({ "tf_executor.yield"() : () -> () }) : () -> !tf_executor.control
				"tf_executor.fetch"() : () -> ()
			}) : () -> ()`,
		},
		{
			`%0:2 = tf_device.replicate(%p as %all: tensor<i1>, [%x, %x] as %own: VEC) {n = 2 : i32} {
				tf_device.return %own : VEC
			}`,
			`%0:2 = "tf_device.replicate"(%x, %x, %p) ({
			^bb0(%own: VEC, %all: tensor<i1>): "tf_device.return"(%own) : (VEC) -> ()
			}) {n = 2 : i32, operandSegmentSizes = array<i32: 2, 1>} : (VEC, VEC, tensor<i1>) -> (VEC, VEC)`,
		},
	} {
		within := func(ops string) string {
			return reprinted(t, "func.func @f(%x: VEC, %p: tensor<i1>) {\n"+ops+"\nreturn }")
		}
		if got, want := within(c.pretty), within(c.generic); got != want {
			t.Errorf("%s reads as\n%s\nwant\n%s", c.pretty, got, want)
		}
	}
}

func TestSpellingsThatSurvive(t *testing.T) {
	for text, want := range map[string]string{
		`func.func @f() {
			tf_executor.graph { %c = tf_executor.island wraps "tf.NoOp"() : () -> () loc("n") }
			return
		}`: `tf_executor.island wraps "tf.NoOp"() : () -> () loc("n")`,
		`func.func @f() { %0 = arith.constant dense_resource<w> : VEC return }
		{-# dialect_resources: {builtin: {w: "0x040000000000803F00000040"}} #-}`: `dense_resource<w> : tensor<2xf32>`,
	} {
		if once := reprinted(t, text); !strings.Contains(once, want) || reprinted(t, once) != once {
			t.Errorf("%s prints as\n%s", text, once)
		}
	}
}

func TestAResourceIsAConstant(t *testing.T) {
	m, err := Read("m.mlir", []byte(`func.func @f() { %0 = stablehlo.constant dense_resource<w> : tensor<2xi16> return }
{-# dialect_resources: { builtin: { other: "0x01000000", w: "0x020000000700FFFF" } } #-}`))
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Symbols().Func("f").Body().First().Out(0).Constant().Ints(); got[0] != 7 || got[1] != -1 {
		t.Errorf("got %v", got)
	}
}

func TestVerifierFaultsShowTheirLine(t *testing.T) {
	const text = "func.func @f(%x: tensor<2xf32>, %y: tensor<3xf32>) {\r\n" +
		"\t%0 = \"NAME\"(%x, %y) : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>\r\n\treturn\r\n}"
	for name, isError := range map[string]bool{"stablehlo.add": true, "tf.AddV2": true, "tf.MatMul": false} {
		_, warnings, err := ReadAsTool("m.mlir", []byte(strings.Replace(text, "NAME", name, 1)))
		if (err != nil) != isError {
			t.Fatalf("%s gives the error %v", name, err)
		}
		if !isError {
			err = warnings[0]
		}
		lines := strings.Split(err.Error(), "\n")
		hasPosition := strings.HasPrefix(lines[0], "m.mlir:2:2: ")
		if len(lines) != 3 || !hasPosition || !strings.HasPrefix(lines[1], "   %0 = ") || lines[2] != "   ^" {
			t.Errorf("%s gives\n%v", name, err)
		}
	}
}

func TestACommentEndsAtAnyLineEnd(t *testing.T) {
	const text = "// A comment.\nfunc.func @f() { return }"
	if got := reprinted(t, strings.ReplaceAll(text, "\n", "\r")); got != reprinted(t, text) {
		t.Errorf("got %s", got)
	}
}
