package lathe_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/backend"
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
