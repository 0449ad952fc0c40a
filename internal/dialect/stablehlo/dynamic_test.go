package stablehlo_test

import (
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// JAX computes the padding in int32, and XLA reads no convolution whose padding is not int64.
func TestAStaticConvolutionHasPaddingOfInt64(t *testing.T) {
	m := diag.Must(mlirtext.Read("m", []byte(`
func.func @main(%x: tensor<1x6x2xf32>, %w: tensor<3x2x4xf32>) -> tensor<1x7x4xf32> {
  %padding = stablehlo.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %y = "stablehlo.dynamic_conv"(%x, %w, %padding) {
    dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    feature_group_count = 1 : i64, batch_group_count = 1 : i64
  } : (tensor<1x6x2xf32>, tensor<3x2x4xf32>, tensor<1x2xi32>) -> tensor<1x7x4xf32>
  return %y : tensor<1x7x4xf32>
}`)))
	main := slices.Collect(m.Funcs())[0]
	counterpart, _ := stablehlo.Static(main.Body().Returned()[0].Producer())
	padding := counterpart.Attrs["padding"].(*ir.Constant)
	if padding.Type() != ir.Tensor(ir.I64, 1, 2) || !slices.Equal(padding.Ints(), []int{1, 2}) {
		t.Errorf("the padding is %v of %v", padding.Ints(), padding.Type())
	}
}
