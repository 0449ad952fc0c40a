package tfliteops_test

import (
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
)

func TestQuantizedBuiltinsGiveTheStockIntegers(t *testing.T) {
	const folder = "../../../testdata/quantized"
	for _, device := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
		model := must(lathe.Load(t.Context(), folder+"/model.tflite", lathe.WithDevice(device)))
		defer model.Close()
		fixture.Replay(t, folder, func(key string, inputs lathe.Tensors) (lathe.Tensors, error) {
			return must(model.Signature(key)).Call(t.Context(), inputs)
		})
	}
}
