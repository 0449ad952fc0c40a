package compare

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

const squareRoot = `
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %start = stablehlo.constant dense<START> : tensor<4xf32>
  %root = stablehlo.while(%guess = %start) : tensor<4xf32> cond {
    %square = stablehlo.multiply %guess, %guess : tensor<4xf32>
    %excess = stablehlo.subtract %square, %x : tensor<4xf32>
    %off = stablehlo.abs %excess : tensor<4xf32>
    %limit = stablehlo.constant dense<1.0e-3> : tensor<4xf32>
    %near = stablehlo.compare LT, %off, %limit : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    %true = stablehlo.constant dense<true> : tensor<i1>
    %all = stablehlo.reduce(%near init: %true) applies stablehlo.and across dimensions = [0]
      : (tensor<4xi1>, tensor<i1>) -> tensor<i1>
    %again = stablehlo.not %all : tensor<i1>
    stablehlo.return %again : tensor<i1>
  } do {
    %ratio = stablehlo.divide %x, %guess : tensor<4xf32>
    %sum = stablehlo.add %guess, %ratio : tensor<4xf32>
    %half = stablehlo.constant dense<0.5> : tensor<4xf32>
    %next = stablehlo.multiply %sum, %half : tensor<4xf32>
    stablehlo.return %next : tensor<4xf32>
  }
  return %root : tensor<4xf32>
}`

func invent(t *testing.T, text string) (Call, error) {
	files := fstest.MapFS{"model.mlir": {Data: []byte(text)}}
	source := diag.Must(format.Open(t.Context(), files, "model.mlir", format.Options{}))
	model := diag.Must(Load(t.Context(), source.Module, nil))
	defer model.Close()
	return model.Invent(t.Context(), saved.Signatures(source.Module)[0], 0)
}

// Newton's method settles on no negative number, and on nothing at all from a guess of zero.
func TestInventOutlastsEndlessLoops(t *testing.T) {
	defer func(usual time.Duration) { loopPatience = usual }(loopPatience)
	loopPatience = 0
	call, err := invent(t, strings.Replace(squareRoot, "START", "1.0", 1))
	if err != nil || slices.Min(numbers(call.Inputs["arg0"])) <= 0 {
		t.Errorf("got %v, %v, want positive inputs", call.Inputs, err)
	}
	if _, err := invent(t, strings.Replace(squareRoot, "START", "0.0", 1)); !errors.Is(err, limit.ErrEndless) {
		t.Errorf("got %v, want an endless loop", err)
	}
}

func TestInventFindsARank(t *testing.T) {
	call, err := invent(t, `
func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> {
  %y = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "VALID"}
    : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}`)
	if err != nil || call.Inputs["arg0"].Rank() != 4 {
		t.Errorf("got %v, %v, want an image", call.Inputs, err)
	}
}

func TestInventFindsAWidth(t *testing.T) {
	for want, body := range map[int]string{
		13: `%w = "tf.Const"() {value = dense<0.5> : tensor<13x5xf32>} : () -> tensor<13x5xf32>
  %y = "tf.MatMul"(%x, %w) : (tensor<*xf32>, tensor<13x5xf32>) -> tensor<*xf32>`,
		143: `%s = "tf.Const"() {value = dense<[-1, 11, 13]> : tensor<3xi32>} : () -> tensor<3xi32>
  %y = "tf.Reshape"(%x, %s) : (tensor<*xf32>, tensor<3xi32>) -> tensor<*xf32>`,
	} {
		text := "func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> {" + body + " return %y : tensor<*xf32> }"
		call, err := invent(t, text)
		if err != nil || !slices.Equal(call.Inputs["arg0"].Shape(), []int{1, want}) {
			t.Errorf("got %v, %v, want a row of %d", call.Inputs, err, want)
		}
	}
}
