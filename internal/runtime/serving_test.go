package runtime_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	goruntime "runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/tools/convert"
	"github.com/tensorlathe/lathe/tensor"
)

type named = map[string]*tensor.Tensor

// served is a loaded model with one signature.
type served struct {
	testing.TB
	*runtime.Model
}

func serve(t testing.TB, build func(g *passtest.Graph) passtest.Values) served {
	t.Helper()
	model, err := runtime.Load(t.Context(), diag.Must(passtest.Program(ir.F32, build)), runtime.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return served{t, model}
}

func (s served) try(inputs, outputs named) error {
	return s.CallInto(s.Context(), s.Signature("main"), inputs, outputs)
}

func (s served) call(inputs, outputs named) {
	if err := s.try(inputs, outputs); err != nil {
		s.Error(err)
	}
}

// classifier is a stem and six inverted residual blocks, as in a small MobileNet.
func classifier(g *passtest.Graph) passtest.Values {
	layer := func(def *ir.Def, x *ir.Value, stride int, filter ...int) *ir.Value {
		return g.Op(tf.Relu6, g.Op(def, passtest.Window("SAME", stride, stride), x, g.Weights(filter...)))
	}
	x := layer(tf.Conv2D, g.In(-1, -1, -1, 3), 2, 3, 3, 3, 16)
	for block, channels := range []int{24, 24, 48, 48, 96, 96} {
		x = layer(tf.Conv2D, x, 1, 1, 1, x.Dim(3), 4*channels)
		x = layer(tf.DepthwiseConv2dNative, x, 2-block%2, 3, 3, 4*channels, 1)
		x = layer(tf.Conv2D, x, 1, 1, 1, 4*channels, channels)
	}
	return passtest.Values{g.Op(tf.Softmax, g.Op(tf.MatMul, g.Op(tf.Mean, x, []int{1, 2}), g.Weights(96, 10)))}
}

func images(batch, side int) named {
	return named{"arg0": passtest.Random(rand.New(rand.NewPCG(1, 1)), ir.Tensor(ir.F32, batch, side, side, 3), 0)}
}

// runningSums is a loop over lists, as a recurrent layer is. It leaves the last of its rows unset.
const runningSums = `func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %zero = "tf.Const"() {value = dense<0> : INT} : () -> INT
  %one = "tf.Const"() {value = dense<1> : INT} : () -> INT
  %dynamic = "tf.Const"() {value = dense<-1> : tensor<1xi32>} : () -> tensor<1xi32>
  %rows = "tf.TensorListFromTensor"(%x, %dynamic) : (tensor<?x?xf32>, tensor<1xi32>) -> LIST
  %count = "tf.TensorListLength"(%rows) : (LIST) -> INT
  %more = "tf.AddV2"(%count, %one) : (INT, INT) -> INT
  %empty = "tf.TensorListReserve"(%dynamic, %more) {element_dtype = f32} : (tensor<1xi32>, INT) -> LIST
  %start = "tf.Sum"(%x, %zero) : (tensor<?x?xf32>, INT) -> ROW
  %end:3 = "tf.WhileRegion"(%zero, %start, %empty) ({
  ^test(%i: INT, %sum: ROW, %sums: LIST):
    %going = "tf.Less"(%i, %count) : (INT, INT) -> tensor<i1>
    "tf.Yield"(%going) : (tensor<i1>) -> ()
  }, {
  ^body(%i: INT, %sum: ROW, %sums: LIST):
    %row = "tf.TensorListGetItem"(%rows, %i, %dynamic) {element_dtype = f32} : (LIST, INT, tensor<1xi32>) -> ROW
    %next = "tf.AddV2"(%sum, %row) : (ROW, ROW) -> ROW
    %longer = "tf.TensorListSetItem"(%sums, %i, %next) : (LIST, INT, ROW) -> LIST
    %j = "tf.AddV2"(%i, %one) : (INT, INT) -> INT
    "tf.Yield"(%j, %next, %longer) : (INT, ROW, LIST) -> ()
  }) : (INT, ROW, LIST) -> (INT, ROW, LIST)
  %y = "tf.TensorListStack"(%end#2, %dynamic) {element_dtype = f32} : (LIST, tensor<1xi32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}`

func serveRunningSums(t *testing.T) served {
	const list = "tensor<!tf_type.variant<tensor<?xf32>>>"
	text := strings.NewReplacer("INT", "tensor<i32>", "ROW", "tensor<?xf32>", "LIST", list).Replace(runningSums)
	model := diag.Must(runtime.Load(t.Context(), diag.Must(mlirtext.Read("test", []byte(text))), runtime.Config{}))
	t.Cleanup(func() { model.Close() })
	return served{t, model}
}

func TestWarmCallAllocatesNothing(t *testing.T) {
	check := func(name string, model served, inputs named) {
		outputs := named{}
		model.call(inputs, outputs)
		model.call(inputs, outputs)
		if allocations := testing.AllocsPerRun(20, func() { model.call(inputs, outputs) }); allocations != 0 {
			t.Errorf("a call of %s allocates %v times", name, allocations)
		}
	}
	check("a classifier", serve(t, classifier), images(1, 16))
	check("a loop", serveRunningSums(t), named{"arg0": dense.Zeros(tensor.Float32, 300, 8)})
}

func TestLaterCallsLeaveResultsAlone(t *testing.T) {
	model, random := serveRunningSums(t), rand.New(rand.NewPCG(2, 3))
	var got, want []*tensor.Tensor
	for range 40 {
		rows, columns := []int{1, 3, 3, 3, 2}[random.IntN(5)], []int{1, 2, 2, 2, 1 << 20}[random.IntN(5)]
		x, sums, outputs := make([]float32, rows*columns), make([]float32, (rows+1)*columns), named{}
		for i := range x {
			x[i] = float32(random.IntN(9))
			for row := range rows {
				if sums[row*columns+i%columns] += x[i]; row >= i/columns {
					sums[row*columns+i%columns] += x[i]
				}
			}
		}
		model.call(named{"arg0": dense.Of(x, rows, columns)}, outputs)
		got, want = append(got, outputs["result0"]), append(want, dense.Of(sums, rows+1, columns))
	}
	for i := range got {
		if !got[i].Equal(want[i]) {
			t.Errorf("call %d gives %v, want %v", i, got[i], want[i])
		}
	}
}

func TestOutputsMayBeTheInputs(t *testing.T) {
	model := serve(t, func(g *passtest.Graph) passtest.Values {
		x, y := g.In(3), g.In(3)
		return passtest.Values{y, g.Op(tf.AddV2, g.Op(tf.ReverseV2, x, []int{0}), y), x}
	})
	x, y, z := dense.Vector[float32](1, 2, 3), dense.Vector[float32](10, 20, 30), dense.Vector[float32](0, 0, 0)
	model.call(named{"arg0": x, "arg1": y}, named{"result0": x, "result1": y, "result2": z})
	for got, want := range map[*tensor.Tensor][]float32{x: {10, 20, 30}, y: {13, 22, 31}, z: {1, 2, 3}} {
		if !got.Equal(dense.Vector(want...)) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	short := dense.Vector[float32](0, 0)
	for want, outputs := range map[string]named{
		`the output "result1" is float32[3], but the tensor given for it is float32[2]`: {"result1": short},
		`the signature "main" has no output "sum"`:                                      {"sum": z},
		`shares memory with another output`:                                             {"result0": z, "result2": z},
		`the map for the outputs is nil`:                                                nil,
	} {
		if err := model.try(named{"arg0": x, "arg1": y}, outputs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

const servedSide = 128

func BenchmarkWarmCall(b *testing.B) {
	for _, batch := range []int{1, 8, 64} {
		b.Run(fmt.Sprint("batch ", batch), func(b *testing.B) {
			model, inputs, outputs := serve(b, classifier), images(batch, servedSide), named{}
			model.call(inputs, outputs)
			b.ReportAllocs()
			for b.Loop() {
				model.call(inputs, outputs)
			}
			b.ReportMetric(float64(batch*b.N)/b.Elapsed().Seconds(), "images/s")
		})
	}
}

func BenchmarkGoroutines(b *testing.B) {
	for _, count := range []int{1, 4, 64} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			model, inputs := serve(b, classifier), images(1, servedSide)
			model.call(inputs, named{})
			b.ResetTimer()
			var callers sync.WaitGroup
			var made atomic.Int64
			for range count {
				callers.Go(func() {
					for outputs := (named{}); made.Add(1) <= int64(b.N); {
						model.call(inputs, outputs)
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "images/s")
		})
	}
}

// BenchmarkCollectorWait collects garbage while a model runs, and reports how long stopping the world took.
func BenchmarkCollectorWait(b *testing.B) {
	model, inputs, outputs := serve(b, classifier), images(64, servedSide), named{}
	model.call(inputs, outputs)
	waits := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	var caller sync.WaitGroup
	var done atomic.Bool
	caller.Go(func() {
		for !done.Load() {
			model.call(inputs, outputs)
		}
	})
	before := waits()
	for b.Loop() {
		goruntime.GC()
	}
	after := waits()
	done.Store(true)
	caller.Wait()
	var sorted []float64
	for bucket, count := range after.Counts {
		milliseconds, added := 1e3*after.Buckets[bucket+1], int(count-before.Counts[bucket])
		sorted = append(sorted, slices.Repeat([]float64{milliseconds}, added)...)
	}
	b.ReportMetric(sorted[len(sorted)/2], "median-ms")
	b.ReportMetric(sorted[len(sorted)*99/100], "p99-ms")
	b.ReportMetric(sorted[len(sorted)-1], "longest-ms")
}

// BenchmarkStartUp goes from a .tflite file to its first result.
func BenchmarkStartUp(b *testing.B) {
	path, inputs := filepath.Join(b.TempDir(), "model.tflite"), images(1, servedSide)
	source := &format.Model{Module: diag.Must(passtest.Program(ir.F32, classifier))}
	diag.Must(convert.File(b.Context(), source, path, convert.Options{NoCheck: true}))
	for b.Loop() {
		b.StopTimer()
		goruntime.GC() // Kernels are shared for as long as they are in memory.
		b.StartTimer()
		model := diag.Must(lathe.Load(b.Context(), path))
		diag.Must(model.Call(b.Context(), inputs))
		model.Close()
	}
}
