package tf

import (
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that decode images. Each takes JPEG, PNG, GIF and BMP, as TensorFlow's do.
var (
	DecodeJpeg        = decodingImage("DecodeJpeg", "", "uint8", 3, "An image's pixels. Those of a JPEG may differ from TensorFlow's by a few levels.")
	DecodeAndCropJpeg = decodingImage("DecodeAndCropJpeg", ", crop_window: int32", "uint8", 3, "A box of DecodeJpeg's result.")
	DecodePng         = decodingImage("DecodePng", "", "dtype", 3, "An image's pixels, of 8 or 16 bits.")
	DecodeBmp         = decodingImage("DecodeBmp", "", "uint8", 3, "An image's pixels.")
	DecodeGif         = decodingImage("DecodeGif", "", "uint8", 4, "The frames of an animation.")
	DecodeImage       = decodingImage("DecodeImage", "", "dtype", -1, "An image's pixels or, for a GIF, its frames.")
)

// Ops that decode other records.
var (
	DecodeWav = pureHost(ir.Def{
		Name: "DecodeWav", Doc: "The samples of 16-bit PCM audio, from -1 to 1, with a column for each channel.",
		Ports: "contents: string -> audio: float32, sample_rate: int32", Attrs: ir.Attrs{"desired_channels": -1, "desired_samples": -1},
		Infer: func(c *ir.Inference) {
			c.Set(0, max(c.Op.Int("desired_samples"), ir.Dynamic), max(c.Op.Int("desired_channels"), ir.Dynamic))
			c.Set(1)
		},
	})
	DecodeRaw = pureHost(ir.Def{
		Name: "DecodeRaw", Doc: "The numbers whose bytes are each string, along a new axis.", Ports: "bytes: string -> output: out_type",
		Attrs: ir.Attrs{"little_endian": true}, Infer: withShape(func(c *ir.Inference, shape []int) { c.Set(0, append(shape, ir.Dynamic)...) }),
	})
	DecodePaddedRaw = pureHost(ir.Def{
		Name: "DecodePaddedRaw", Doc: "DecodeRaw of strings that are cut, or padded with zeros, to fixed_length bytes.",
		Ports: "input_bytes: string, fixed_length: int32 -> output: out_type", Attrs: ir.Attrs{"little_endian": true},
		Infer: withShape(func(c *ir.Inference, shape []int) {
			c.Set(0, append(shape, quotient(sizeIn(c, 1), c.Op.Out(0).Type().DType().Size()))...)
		}),
	})
	DecodeCSV = pureHost(ir.Def{
		Name: "DecodeCSV", Doc: "The fields of each line, a tensor for each column.", Ports: "records: string, record_defaults: OUT_TYPE... -> output: OUT_TYPE...",
		Attrs: ir.Attrs{"field_delim": ",", "use_quote_delim": true, "na_value": "", "select_cols": ir.List{}}, Infer: likeOperand(0),
	})

	ParseExampleV2 = pureHost(ir.Def{
		Name: "ParseExampleV2", Doc: "Sparse, dense and ragged features of one tf.train.Example, or of a vector of them.",
		Ports: "serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, dense_defaults: Tdense... -> " +
			features("num_sparse") + ", ragged_values: ragged_value_types..., ragged_row_splits: ragged_split_types...",
		Infer: withShape(inferFeatures),
	})
	ParseExample = pureHost(ir.Def{
		Name: "ParseExample", Doc: "Sparse and dense features of a vector of tf.train.Examples.",
		Ports: "serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string, dense_defaults: Tdense... -> " + features("Nsparse"),
		Infer: func(c *ir.Inference) { inferFeatures(c, c.ShapeOfRank(0, 1)) },
	})
	ParseSingleExample = pureHost(ir.Def{
		Name: "ParseSingleExample", Doc: "Sparse and dense features of one tf.train.Example.",
		Ports: "serialized: string, dense_defaults: Tdense... -> " + features("num_sparse"),
		Infer: func(c *ir.Inference) { inferFeatures(c, c.ShapeOfRank(0, 0)) },
	})
)

func decodingImage(name, operands, elem string, rank int, doc string) *ir.Def {
	return pureHost(ir.Def{
		Name: name, Doc: doc, Ports: "contents: string" + operands + " -> image: " + elem,
		Attrs: ir.Attrs{"channels": 0, "ratio": 1, "fancy_upscaling": true, "dtype": ir.U8, "expand_animations": true},
		Infer: func(c *ir.Inference) {
			channels := c.Op.Int("channels")
			diag.Require(channels >= 0 && channels <= 4, "channels must be from 0 to 4, but is %d", channels)
			if channels == 0 {
				channels = ir.Dynamic
			}
			if rank == 4 {
				c.Set(0, append(ir.OpenShape(3), 3)...)
			} else if rank == 3 || !c.Op.Bool("expand_animations") {
				c.Set(0, ir.Dynamic, ir.Dynamic, channels)
			}
		},
	})
}

func features(sparse string) string {
	return "sparse_indices: " + sparse + "*int64, sparse_values: sparse_types..., sparse_shapes: " + sparse + "*int64, dense_values: Tdense..."
}

func inferFeatures(c *ir.Inference, batch []int) {
	sparse, shapes := len(c.Op.ResultPort("sparse_indices")), ir.ListAttr[ir.Shape](c.Op, "dense_shapes")
	diag.Require(len(shapes) == len(c.Op.ResultPort("dense_values")), "dense_shapes must have a shape for each dense feature")
	diag.Require(len(c.Op.ResultPort("sparse_values")) == sparse, "sparse_types must have a type for each sparse feature")
	for i := range sparse {
		setSparse(c, len(batch)+1, i, sparse+i, 2*sparse+i)
	}
	for i := range c.Op.Results()[3*sparse:] {
		if i < len(shapes) {
			c.Set(3*sparse+i, append(batch[:len(batch):len(batch)], shapes[i].Sizes...)...)
		} else {
			c.Set(3*sparse+i, ir.Dynamic)
		}
	}
}
