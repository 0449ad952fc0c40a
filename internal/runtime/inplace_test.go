package runtime

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

const rowLength = 128

// copying never writes in place.
var copying = NewDevice("copying", func(int) (backend.Device, error) { return reference.New(), nil })

// stateModule fills in testdata/inplace.mlir. Variables that are declared are read and assigned once in a call.
// The others are as in a .tflite file: they are read and assigned where the program says.
func stateModule(rows int, declared bool) ir.Module {
	text := strings.ReplaceAll(string(diag.Must(os.ReadFile("testdata/inplace.mlir"))), "{ START", `{
		%a = "tf.VarHandleOp"() {shared_name = "a"} : () -> HANDLE
		%b = "tf.VarHandleOp"() {shared_name = "b"} : () -> HANDLE
		%zero = "tf.Const"() {value = dense<0> : INT} : () -> INT
		%one = "tf.Const"() {value = dense<1> : INT} : () -> INT
		%ones2 = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xi32>
		%at = "tf.Reshape"(%i, %ones2) : (INT, tensor<2xi32>) -> tensor<1x1xi32>`)
	if !declared {
		text = regexp.MustCompile(`"tf_saved_model.global_tensor".*`).ReplaceAllString(text, "")
	}
	text += `func.func @clear() {
		%a = "tf.VarHandleOp"() {shared_name = "a"} : () -> HANDLE
		%b = "tf.VarHandleOp"() {shared_name = "b"} : () -> HANDLE
		%zeros = "tf.Const"() {value = dense<0.0> : VALUE} : () -> VALUE
		"tf.AssignVariableOp"(%a, %zeros) : (HANDLE, VALUE) -> ()
		"tf.AssignVariableOp"(%b, %zeros) : (HANDLE, VALUE) -> ()
		return
	}`
	value := fmt.Sprintf("tensor<%dx%dxf32>", rows, rowLength)
	types := strings.NewReplacer(
		"HANDLE", "tensor<!tf_type.resource<"+value+">>",
		"VALUE", value,
		"ROW", fmt.Sprintf("tensor<%dxf32>", rowLength),
		"INT", "tensor<i32>",
	)
	return diag.Must(mlirtext.Parse("inplace.mlir", []byte(types.Replace(text))))
}

func loadState(t testing.TB, device Device, rows int, declared bool) *Model {
	t.Helper()
	m, err := Load(t.Context(), stateModule(rows, declared), Config{Device: device})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	if !declared {
		mustCall(t, m, "clear")
	}
	return m
}

func mustCall(t testing.TB, m *Model, key string, args ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	results, err := try(t.Context(), m, key, args...)
	if err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return results
}

func rowOf(value int) *tensor.Tensor {
	return dense.Vector(slices.Repeat([]float32{float32(value)}, rowLength)...)
}

func sameTensors(a, b []*tensor.Tensor) bool { return slices.EqualFunc(a, b, (*tensor.Tensor).Equal) }

func TestWritingInPlaceAgreesWithCopying(t *testing.T) {
	const rows = minInPlaceBytes / (4 * rowLength)
	keys := []string{
		"update", "exchange", "assign_slice", "append", "repeat", "transfer",
		"keep_old", "read_between", "maybe", "swap", "view", "read",
	}
	for _, declared := range []bool{true, false} {
		random := rand.New(rand.NewPCG(7, 8))
		type pair struct{ inPlace, copied *Model }
		pairs := []pair{{loadState(t, CPU, rows, declared), loadState(t, copying, rows, declared)}}
		var handed, wanted []*tensor.Tensor
		for step := range 1500 {
			p, key := pairs[random.IntN(len(pairs))], keys[random.IntN(len(keys))]
			index := []int32{0, 1, 2, 3, rows - 1, 3 * rows}[random.IntN(6)]
			args := []*tensor.Tensor{scalar(index), rowOf(random.IntN(9))}
			switch random.IntN(60) {
			case 0:
				fork := pair{diag.Must(p.inPlace.Fork()), diag.Must(p.copied.Fork())}
				defer fork.inPlace.Close()
				defer fork.copied.Close()
				pairs = append(pairs[:min(len(pairs), 2)], fork)
			case 1:
				handed = append(handed, p.inPlace.Variables()["a"].Must())
				wanted = append(wanted, p.copied.Variables()["a"].Must())
			case 2:
				for _, m := range []*Model{p.inPlace, p.copied} {
					m.Reset()
					if !declared {
						mustCall(t, m, "clear")
					}
				}
			case 3, 4, 5:
				example := map[string]*tensor.Tensor{"arg0": args[0], "arg1": args[1]}
				_ = p.inPlace.Compile(t.Context(), p.inPlace.Signature(key), []map[string]*tensor.Tensor{example})
			}
			got, err := try(t.Context(), p.inPlace, key, args...)
			want, wantErr := try(t.Context(), p.copied, key, args...)
			if diag.IsFault(err) || (err == nil) != (wantErr == nil) || err != nil && index == 2 {
				t.Fatalf("step %d, %s at %d: got the error %v, want %v", step, key, index, err, wantErr)
			}
			if !sameTensors(got, want) {
				t.Fatalf("step %d, %s at %d: got %v, want %v", step, key, index, got, want)
			}
			if step%10 == 0 {
				handed, wanted = append(handed, got...), append(wanted, want...)
			}
		}
		if !sameTensors(handed, wanted) {
			t.Error("a tensor has changed since it was handed out")
		}
	}
}

// bytesPerCall returns what a call allocates, once it is warm.
func bytesPerCall(call func()) int {
	const calls = 20
	for range 3 {
		call()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range calls {
		call()
	}
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc-before.TotalAlloc) / calls
}

func TestAWriteCopiesNoVariable(t *testing.T) {
	const rows, variableBytes = 8192, 8192 * rowLength * 4
	for _, declared := range []bool{true, false} {
		m := loadState(t, CPU, rows, declared)
		for _, key := range []string{"update", "exchange", "assign_slice", "append", "repeat", "transfer"} {
			bytes := bytesPerCall(func() { mustCall(t, m, key, scalar(4), rowOf(1)) })
			if bytes > variableBytes/100 {
				t.Errorf("%s allocates %d bytes, with declared variables: %v", key, bytes, declared)
			}
		}
	}
}

func TestResetUndoesOnlyWhatWasWritten(t *testing.T) {
	const rows, variableBytes = 1024, 1024 * rowLength * 4
	m := loadState(t, CPU, rows, true)
	want := mustCall(t, m, "read", scalar(0), rowOf(0))
	sequence := func() {
		for i := range int32(3) {
			mustCall(t, m, "append", scalar(i), rowOf(1))
		}
		m.Reset()
	}
	if bytes := bytesPerCall(sequence); bytes > variableBytes/10 {
		t.Errorf("a sequence allocates %d bytes", bytes)
	}
	for _, writes := range []int32{0, 5, rows} {
		for i := range writes {
			mustCall(t, m, "update", scalar(i), rowOf(2))
		}
		m.Reset()
		if !sameTensors(mustCall(t, m, "read", scalar(0), rowOf(0)), want) {
			t.Errorf("a reset after %d writes leaves some", writes)
		}
	}
}

func TestConcurrentResetsAndWrites(t *testing.T) {
	m := loadState(t, CPU, 64, true)
	var calls sync.WaitGroup
	for worker := range 3 {
		calls.Go(func() {
			for range 300 {
				diag.Must(try(t.Context(), m, "transfer", scalar(0), rowOf(1)))
				if worker == 0 {
					m.Reset()
				}
				results := diag.Must(try(t.Context(), m, "read", scalar(0), rowOf(0)))
				if a, b := dense.Values[float32](results[0])[0], dense.Values[float32](results[1])[0]; a != -b {
					t.Errorf("the variables hold %v and %v", a, b)
				}
			}
		})
	}
	calls.Wait()
}

func int64s(values ...int) *tensor.Tensor {
	return dense.FromNumbers(tensor.Int64, values, len(values))
}

func TestAnInsertionCopiesNoTable(t *testing.T) {
	m, all := loadState(t, CPU, 1, true), int64s(dense.Iota(50_000)...)
	mustCall(t, m, "insert", all, all)
	if bytes := bytesPerCall(func() { mustCall(t, m, "insert", int64s(-5), int64s(5)) }); bytes > 20_000 {
		t.Errorf("an insertion allocates %d bytes", bytes)
	}
	fork := diag.Must(m.Fork())
	defer fork.Close()
	mustCall(t, fork, "insert", int64s(7, -6), int64s(70, 6))
	if _, err := try(t.Context(), m, "insert", int64s(8, -7), int64s(80, -1)); err == nil {
		t.Error("the assertion held")
	}
	expect(t, call(t, m, "find", int64s(7, 8, -5, -6, -7)), 7, 8, 5, -1, -1)
	expect(t, call(t, fork, "find", int64s(7, 8, -5, -6, -7)), 70, 8, 5, 6, -1)
}

func TestConcurrentReadersSeeWholeWritesInPlace(t *testing.T) {
	const rows, writers, writes = 64, 3, 300
	for _, declared := range []bool{true, false} {
		m := loadState(t, CPU, rows, declared)
		// The failed transfers are at odd rows, and the others keep a + b at zero.
		check := func(a, b *tensor.Tensor) {
			ys := dense.Values[float32](b)
			for i, x := range dense.Values[float32](a) {
				if isOdd := i/rowLength%2 == 1; x != -ys[i] || isOdd && x != 0 {
					t.Errorf("element %d is %v and %v", i, x, ys[i])
					return
				}
			}
		}
		read := func(m *Model) {
			results := diag.Must(try(t.Context(), m, "read", scalar(0), rowOf(0)))
			check(results[0], results[1])
		}
		var writing, reading sync.WaitGroup
		for range writers {
			writing.Go(func() {
				for i := range int32(writes) {
					if _, err := try(t.Context(), m, "transfer", scalar(i%2), rowOf(1)); (err == nil) != (i%2 == 0) {
						t.Errorf("transfer %d: %v", i, err)
					}
					runtime.Gosched()
				}
			})
		}
		ctx, stop := context.WithCancel(t.Context())
		for _, observe := range []func(){
			func() { read(m) },
			func() {
				values := m.Variables()
				check(values["a"].Must(), values["b"].Must())
			},
			func() {
				fork := diag.Must(m.Fork())
				defer fork.Close()
				diag.Must(try(t.Context(), fork, "transfer", scalar(0), rowOf(1)))
				read(fork)
			},
		} {
			reading.Go(func() {
				for ctx.Err() == nil {
					observe()
					time.Sleep(100 * time.Microsecond) // Writers also get to work in place.
				}
			})
		}
		writing.Wait()
		stop()
		reading.Wait()
		if total := call(t, m, "read", scalar(0), rowOf(0))[0]; total != writers*writes/2 {
			t.Errorf("the transfers add up to %d", total)
		}
	}
}

func TestCancelledWritesInPlaceAreUndone(t *testing.T) {
	for _, rows := range []int{64, 16384} { // The undo log outgrows the smaller variable.
		for _, withReader := range []bool{false, true} {
			m := loadState(t, CPU, rows, true)
			mustCall(t, m, "repeat", scalar(3), rowOf(1))
			want := mustCall(t, m, "read", scalar(0), rowOf(0))
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			var writing sync.WaitGroup
			writing.Go(func() {
				if _, err := try(ctx, m, "repeat", scalar(-1), rowOf(1)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			})
			if withReader {
				time.Sleep(5 * time.Millisecond)
				if !sameTensors(mustCall(t, m, "read", scalar(0), rowOf(0)), want) {
					t.Error("a reader saw writes that were not committed")
				}
			}
			writing.Wait()
			cancel()
			if !sameTensors(mustCall(t, m, "read", scalar(0), rowOf(0)), want) {
				t.Error("the cancelled call has changed a variable")
			}
		}
	}
}

// BenchmarkWriteRow writes one row of a variable and reads it back. scripts/bench_state.py sets TensorFlow beside it.
func BenchmarkWriteRow(b *testing.B) {
	for _, key := range []string{"update", "assign_slice", "append"} {
		for _, rows := range []int{1000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", key, rows), func(b *testing.B) {
				const lengths = 64 // A decoder has a new one in each call.
				m, row := loadState(b, CPU, rows, true), rowOf(1)
				for index := range int32(lengths) {
					mustCall(b, m, key, scalar(index), row)
				}
				for index := int32(0); b.Loop(); index++ {
					diag.Must(try(b.Context(), m, key, scalar(index%lengths), row))
				}
			})
		}
	}
}

// BenchmarkInsertKey writes one key of a table.
func BenchmarkInsertKey(b *testing.B) {
	for _, keys := range []int{2000, 200_000} {
		b.Run(fmt.Sprintf("insert/%d", keys), func(b *testing.B) {
			m, all := loadState(b, CPU, 1, true), int64s(dense.Iota(keys)...)
			mustCall(b, m, "insert", all, all)
			key := 0
			for b.Loop() {
				key = (key + 7919) % keys
				diag.Must(try(b.Context(), m, "insert", int64s(key), int64s(1)))
			}
		})
	}
}
