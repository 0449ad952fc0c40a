package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var convRules = rules{tf.Conv: pairwise(generalConv)}

// generalConv gives Conv2D or Conv3D one batch axis. They find the groups from the filter's shape.
func generalConv(e expansion, x, filter *ir.Value) *ir.Value {
	w, sizes, batches := tf.WindowOf(e.op), e.Dims(x), e.op.Int("batch_dims")
	x = e.Reshape(x, slices.Insert(slices.Clone(sizes[batches:]), 0, e.Product(sizes[:batches]...))...)
	def, spatial, attrs := tf.Conv2D, "HW", e.attrs("strides", "padding")
	if len(w.Strides) == 3 {
		def, spatial = tf.Conv3D, "DHW"
	}
	attrs["data_format"], attrs["dilations"] = "N"+spatial+"C", ir.ListOf(w.Join(1, w.Dilations, 1)...)
	if w.ChannelsFirst {
		attrs["data_format"] = "NC" + spatial
	}
	if w.Padding == "EXPLICIT" { // Conv3D has no such padding.
		high := w.Join(0, w.High, 0)
		for axis, low := range w.Join(0, w.Low, 0) {
			if low+high[axis] > 0 {
				x = e.padded(x, axis, low, high[axis])
			}
		}
		attrs["padding"] = "VALID"
	}
	y := e.Make(def, attrs, x, filter)
	return e.Reshape(y, slices.Concat(sizes[:batches], e.Dims(y)[1:])...)
}
