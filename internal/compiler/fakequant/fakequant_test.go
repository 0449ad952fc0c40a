package fakequant_test

import (
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/fakequant"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// program is a program around a body that turns the integers %q into the floats %y. T is a tensor of one shape.
func program(body string) ir.Module {
	text := `
func.func private @round(%x: T<f32>, %inverse: T<f32>, %zero: T<f32>) -> T<i8> {
  %low = stablehlo.constant dense<-128.0> : tensor<f32>
  %high = stablehlo.constant dense<127.0> : tensor<f32>
  %0 = stablehlo.multiply %x, %inverse : T<f32>
  %1 = stablehlo.round_nearest_even %0 : T<f32>
  %2 = stablehlo.add %1, %zero : T<f32>
  %3 = stablehlo.clamp %low, %2, %high : (tensor<f32>, T<f32>, tensor<f32>) -> T<f32>
  %4 = stablehlo.convert %3 : (T<f32>) -> T<i8>
  return %4 : T<i8>
}
func.func @main(%x: T<f32>) -> T<f32> {
  %inverse = stablehlo.constant dense<32.0> : T<f32>
  %step = stablehlo.constant dense<0.03125> : T<f32>
  %zero = stablehlo.constant dense<6.0> : T<f32>
  %q = call @round(%x, %inverse, %zero) : (T<f32>, T<f32>, T<f32>) -> T<i8>
  %wide = stablehlo.convert %q : (T<i8>) -> T<f32>
  %centred = stablehlo.subtract %wide, %zero : T<f32>
  %stored = stablehlo.constant dense<[[[5, -3], [100, 7]], [[-127, 1], [0, 64]]]> : tensor<2x2x2xi8>
  %w = stablehlo.convert %stored : (tensor<2x2x2xi8>) -> tensor<2x2x2xf32>
  %each = stablehlo.constant dense<[0.000244140625, 0.0009765625]> : tensor<2xf32>
  %merged = stablehlo.broadcast_in_dim %each, dims = [2] : (tensor<2xf32>) -> T<f32>
` + body + `
  return %y : T<f32>
}`
	text = strings.NewReplacer("CONVOLVE", `dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x2xf32>, tensor<2x2x2xf32>) -> tensor<1x3x2xf32>`, "T<", "tensor<1x3x2x").Replace(text)
	return diag.Must(mlirtext.Parse("program", []byte(text)))
}

const layer = `
  %raw = stablehlo.convolution(%wide, %w) CONVOLVE
  %offset = stablehlo.convolution(%zero, %w) CONVOLVE
  %sums = stablehlo.subtract %raw, %offset : T<f32>
  %real = stablehlo.multiply %sums, %merged : T<f32>
  %out = call @round(%real, %inverse, %zero) : (T<f32>, T<f32>, T<f32>) -> T<i8>
  %steps = stablehlo.convert %out : (T<i8>) -> T<f32>
  %about = stablehlo.subtract %steps, %zero : T<f32>
  %y = stablehlo.divide %about, %inverse : T<f32>`

func TestCompose(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"pair":  {`%y = stablehlo.multiply %centred, %step : T<f32>`, "uniform_quantize uniform_dequantize"},
		"layer": {layer, "uniform_quantize convolution uniform_dequantize"},
		"opposite zero point added": {`
			%opposite = stablehlo.constant dense<-6.0> : T<f32>
			%about = stablehlo.add %opposite, %wide : T<f32>
			%y = stablehlo.multiply %about, %step : T<f32>`, "uniform_quantize uniform_dequantize"},
		"zero point added": {`
			%about = stablehlo.add %wide, %zero : T<f32>
%y = stablehlo.multiply %about, %step : T<f32>`,
			"multiply round_nearest_even add clamp convert convert add multiply"},
		"zero point left in": {`
			%sums = stablehlo.convolution(%wide, %w) CONVOLVE
%y = stablehlo.multiply %merged, %sums : T<f32>`,
			"uniform_dequantize uniform_quantize uniform_dequantize convolution add"},
		"two activations": {`
			%sums = stablehlo.dot_general %centred, %centred, batching_dims = [0] x [0], contracting_dims = [1] x [1] : (T<f32>, T<f32>) -> tensor<1x2x2xf32>
			%both = stablehlo.constant dense<0.0009765625> : tensor<1x2x2xf32>
			%real = stablehlo.multiply %sums, %both : tensor<1x2x2xf32>
			%y = stablehlo.pad %real, %nothing, low = [0, 1, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x2x2xf32>, tensor<f32>) -> T<f32>`,
			"uniform_quantize uniform_dequantize uniform_quantize uniform_dequantize dot_general pad"},
		"other scale": {`%y = stablehlo.multiply %centred, %zero : T<f32>`,
			"multiply round_nearest_even add clamp convert convert subtract multiply"},
		"other zero point": {`%y = stablehlo.multiply %wide, %step : T<f32>`,
			"multiply round_nearest_even add clamp convert convert multiply"},
	} {
		t.Run(name, func(t *testing.T) {
			m := program("%nothing = stablehlo.constant dense<0.0> : tensor<f32>\n" + c.body)
			got := passtest.OpNames(passtest.Apply(t, m, fakequant.Compose, passes.RemoveDeadSymbols))
			if got != c.want {
				t.Errorf("the ops are %q, want %q", got, c.want)
			}
		})
	}
}

func TestAsFakeQuant(t *testing.T) {
	converted := passtest.Apply(t, program(layer), fakequant.Compose, passes.RemoveDeadSymbols, fakequant.AsFakeQuant)
	got := passtest.OpNames(converted)
	if want := "FakeQuantWithMinMaxArgs convolution FakeQuantWithMinMaxArgs"; got != want {
		t.Errorf("the ops are %q, want %q", got, want)
	}
}
