package eager_test

import (
	"flag"
	"runtime"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/eager"
)

var benchmarked = flag.String("network",
	"testdata/cnn", "the folder of a network and its batch.npz; see scripts/bench_eager.py")

func BenchmarkSmallOp(b *testing.B) {
	x := eager.New(open(b, lathe.CPU()), make([]float32, 16), 4, 4)
	for name, op := range map[string]func() *eager.Tensor{
		"AddV2":  func() *eager.Tensor { return eager.AddV2(x, x) },
		"MatMul": func() *eager.Tensor { return eager.MatMul(x, x) },
	} {
		b.Run(name, func(b *testing.B) {
			for op(); b.Loop(); {
				if err := op().Err(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkTrainingStep(b *testing.B) {
	n := loadNetwork(b, *benchmarked, lathe.WithThreads(runtime.GOMAXPROCS(0)))
	trainer := n.trainer(b, eager.Training{Optimizer: eager.Adam(1e-3)})
	step := func() {
		if _, err := trainer.Step(b.Context(), n.inputs, n.targets); err != nil {
			b.Fatal(err)
		}
	}
	for step(); b.Loop(); {
		step()
	}
}
