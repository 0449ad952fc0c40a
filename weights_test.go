package lathe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// Unique runs on the host, so the product is in a later cluster than the one in which its weights could be widened.
func TestNoCallWidensWeightsForALaterCluster(t *testing.T) {
	weights := strings.Repeat("0102", 4000)
	model := loadBody(t, "tensor<80xi32>", "tensor<1x100xi32>", `
		%w = "tf.Const"() {value = dense<"0x`+weights+`"> : tensor<80x100xi8>} : () -> tensor<80x100xi8>
		%wide = "tf.Cast"(%w) : (tensor<80x100xi8>) -> tensor<80x100xi32>
		%u:2 = "tf.Unique"(%x) : (tensor<80xi32>) -> (tensor<?xi32>, tensor<80xi32>)
		%row = "tf.ExpandDims"(%u#1, %zero) : (tensor<80xi32>, $int) -> tensor<1x80xi32>
		%r = "tf.MatMul"(%row, %wide) : (tensor<1x80xi32>, tensor<80x100xi32>) -> tensor<1x100xi32>`)
	var profile backend.Profile
	inputs := lathe.Tensors{"arg0": dense.FromNumbers(tensor.Int32, dense.Iota(80), 80)}
	for _, got := range diag.Must(model.Call(backend.WithProfile(t.Context(), &profile), inputs)) {
		if want := slices.Repeat([]int{3160, 6320}, 50); !slices.Equal(dense.Ints(got), want) {
			t.Errorf("the sums are %v, want %v", got, want)
		}
	}
	for _, step := range profile.Steps() {
		if strings.Contains(step.What, "8000") {
			t.Errorf("the step %q widens the weights", step.What)
		}
	}
}

func TestQuantizedFilesRunAtTheirStoredSize(t *testing.T) {
	if set, _ := cpu.InstructionSet(); set == "portable" {
		t.Skip("no code is generated here")
	}
	values := make([]float32, 256*192)
	for i := range values {
		values[i] = float32(i*i%15 - 7)
	}
	source := filepath.Join(t.TempDir(), "layer.mlir")
	diag.Must(0, os.WriteFile(source, fmt.Appendf(nil, `func.func @main(%%x: tensor<1x256xf32>) -> tensor<1x192xf32> {
		%%w = "tf.Const"() {value = dense<"0x%x"> : tensor<256x192xf32>} : () -> tensor<256x192xf32>
		%%r = "tf.MatMul"(%%x, %%w) : (tensor<1x256xf32>, tensor<256x192xf32>) -> tensor<1x192xf32>
		return %%r : tensor<1x192xf32> }`, dense.Bytes(values)), 0o600))
	for name, c := range map[string]struct{ mode, scales, step string }{
		"float16": {mode: "float16", step: "matrix from float16"},
		"rows":    {mode: "int4", scales: "rows", step: " from nibbles"},
		"blocks":  {mode: "int4", scales: "blocks", step: "matrix from nibbles"},
	} {
		file, options := filepath.Join(t.TempDir(), "layer.tflite"), []lathe.Option{lathe.WithQuantization(c.mode)}
		if c.scales != "" {
			options = append(options, lathe.WithInt4Scales(c.scales))
		}
		diag.Must(lathe.Convert(t.Context(), source, file, options...))
		model := diag.Must(lathe.Load(t.Context(), file))
		defer model.Close()
		var profile backend.Profile
		inputs := lathe.Tensors{"arg0": dense.Zeros(tensor.Float32, 1, 256)}
		diag.Must(model.Call(backend.WithProfile(t.Context(), &profile), inputs))
		steps := dense.Map(profile.Steps(), func(step backend.StepProfile) string { return step.What })
		if !strings.Contains(strings.Join(steps, "; "), c.step) {
			t.Errorf("%s: no step of %q has %q", name, steps, c.step)
		}
	}
}

func TestVariablesThatStartUniformAreStoredOnce(t *testing.T) {
	const length = 1 << 14
	zeros, halves := make([]float32, length), slices.Repeat([]float32{0.5}, length)
	nearlyZeros := append(make([]float32, length-1), 1)
	var variables, body strings.Builder
	for i, values := range [][]float32{zeros, halves, zeros, nearlyZeros, zeros, halves} {
		fmt.Fprintf(&variables, `"tf_saved_model.global_tensor"() {
			sym_name = "v%d", type = ROW, value = dense<"0x%x"> : ROW, is_mutable} : () -> ()
			`, i, dense.Bytes(values))
		fmt.Fprintf(&body, `%%h%[1]d = "tf.VarHandleOp"() {shared_name = "v%[1]d"} : () -> HANDLE
			%%v%[1]d = "tf.ReadVariableOp"(%%h%[1]d) : (HANDLE) -> ROW
			%%s%[2]d = "tf.AddV2"(%%s%[1]d, %%v%[1]d) : (ROW, ROW) -> ROW
			"tf.AssignVariableOp"(%%h%[1]d, %%s%[2]d) : (HANDLE, ROW) -> ()
			`, i, i+1)
	}
	text := variables.String() + "func.func @main(%s0: ROW) -> ROW {" + body.String() + "return %s6 : ROW }"
	row := fmt.Sprintf("tensor<%dxf32>", length)
	text = strings.NewReplacer("ROW", row, "HANDLE", "tensor<!tf_type.resource<"+row+">>").Replace(text)
	source, file := filepath.Join(t.TempDir(), "caches.mlir"), filepath.Join(t.TempDir(), "caches.tflite")
	diag.Must(0, os.WriteFile(source, []byte(text), 0o600))
	diag.Must(lathe.Convert(t.Context(), source, file))
	if rows := diag.Must(os.Stat(file)).Size() / (4 * length); rows > 3 {
		t.Errorf("the file holds %d rows, of which 3 differ", rows)
	}
	model := diag.Must(lathe.Load(t.Context(), file))
	defer model.Close()
	inputs := lathe.Tensors{"arg0": dense.Zeros(tensor.Float32, length)}
	for _, got := range diag.Must(model.Call(t.Context(), inputs)) {
		if want := append(slices.Repeat([]int{1}, length-1), 2); !slices.Equal(dense.Ints(got), want) {
			t.Error("the variables start with other values")
		}
	}
}
