package tf

import "github.com/tensorlathe/lathe/internal/ir"

// TF1's fused recurrent cells. An LSTM's gates are in the order i, c, f, o, except in BlockLSTMV2: i, f, c, o.
var (
	LSTMBlockCell = pure(ir.Def{
		Name:  "LSTMBlockCell",
		Doc:   "One step of an LSTM, with all its gates.",
		Ports: lstmPorts,
		Attrs: ir.Attrs{"forget_bias": float32(1), "cell_clip": float32(3), "use_peephole": false},
		Infer: likeOperand(1),
	})
	BlockLSTM   = blockLSTM("BlockLSTM", 1, 3)
	BlockLSTMV2 = blockLSTM("BlockLSTMV2", 0, 0)

	GRUBlockCell = pure(ir.Def{
		Name:  "GRUBlockCell",
		Doc:   "One step of a GRU, with all its gates.",
		Ports: "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T -> r: T, u: T, c: T, h: T",
		Infer: likeOperand(1),
	})
)

const lstmPorts = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T " +
	"-> i: T, cs: T, f: T, o: T, ci: T, co: T, h: T"

func blockLSTM(name string, forgetBias, clip float32) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "The first seq_len_max steps of an LSTM, and zeros after them.",
		Ports:  "seq_len_max: int64, " + lstmPorts,
		Attrs:  ir.Attrs{"forget_bias": forgetBias, "cell_clip": clip, "use_peephole": false},
		Static: []string{"seq_len_max"},
		Infer: func(c *ir.Inference) {
			for i := range c.Op.Results() {
				c.Set(i, append(c.ShapeOfRank(1, 3)[:2], c.ShapeOfRank(2, 2)[1])...)
			}
		},
	})
}
