package lathe_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

var abbreviations = strings.NewReplacer(
	"$texts", "tensor<?x!tf_type.string>", "$text", "tensor<!tf_type.string>", "$ints", "tensor<?xi32>",
	"$int", "tensor<i32>", "$list", "tensor<!tf_type.variant>", "$handle", "tensor<!tf_type.resource>",
)

// loadBody loads a function from %x to %r, which also has the constants %zero and %none.
func loadBody(t *testing.T, argument, result, body string, options ...lathe.Option) *lathe.Model {
	t.Helper()
	text := abbreviations.Replace(fmt.Sprintf(`func.func @main(%%x: %s) -> %s {
		%%zero = "tf.Const"() {value = dense<0> : $int} : () -> $int
		%%none = "tf.Const"() {value = dense<-1> : $int} : () -> $int
		%s
		return %%r : %[2]s }`, argument, result, body))
	model, err := lathe.LoadFS(t.Context(), fstest.MapFS{"m": {Data: []byte(text)}}, "m", options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// forever repeats a step, which has a fresh tensor %item and makes %next of %state.
func forever(state, step string) string {
	return strings.ReplaceAll(`%last:2 = "tf.WhileRegion"(%first, %x) ({ ^test(%state: $state, %n: $ints):
			%true = "tf.Const"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
			"tf.Yield"(%true) : (tensor<i1>) -> ()
		}, { ^body(%state: $state, %n: $ints):
			%item = "tf.Neg"(%n) : ($ints) -> $ints
			`+step+`
			"tf.Yield"(%next, %item) : ($state, $ints) -> ()
		}) {is_stateless = false} : ($state, $ints) -> ($state, $ints)
		`, "$state", state)
}

func TestGrowthStopsAtTheLimitOnMemory(t *testing.T) {
	const most = 1 << 20
	long, numbers := strings.Repeat("a", 1<<14), dense.Zeros(tensor.Int32, 1<<10)
	oneLong, manyShort := dense.Vector(long), dense.Vector(slices.Repeat([]string{"a"}, 1<<14)...)
	onTexts := func(op, attrs string) string {
		return fmt.Sprintf(`%%r = "tf.%s"(%%x) {%s} : ($texts) -> $texts`, op, attrs)
	}
	emptyList := `%first = "tf.EmptyTensorList"(%none, %none) : ($int, $int) -> $list
		`
	listLength := `%r = "tf.TensorListLength"(%last#0) : ($list) -> $int`
	for name, c := range map[string]struct {
		input                  *tensor.Tensor
		argument, result, body string
	}{
		"replace in one":  {oneLong, "$texts", "$texts", onTexts("StaticRegexReplace", `pattern = "", rewrite = "`+long+`"`)},
		"replace in many": {manyShort, "$texts", "$texts", onTexts("StaticRegexReplace", `pattern = "a", rewrite = "`+long+`"`)},
		"repeat a group": {oneLong, "$texts", "$texts",
			onTexts("StaticRegexReplace", `pattern = "a+", rewrite = "`+strings.Repeat(`\\0`, 1<<14)+`"`)},
		"pad numbers": {numbers, "$ints", "$texts", `%r = "tf.AsString"(%x) {width = 200000} : ($ints) -> $texts`},
		"join": {manyShort, "$texts", "$text",
			`%r = "tf.ReduceJoin"(%x, %zero) {separator = "` + long + `"} : ($texts, $int) -> $text`},
		"push onto a list": {numbers, "$ints", "$int",
			emptyList + forever("$list", `%next = "tf.TensorListPushBack"(%state, %item) : ($list, $ints) -> $list`) + listLength},
		"push lists onto a list": {numbers, "$ints", "$int", emptyList + forever("$list", `
			%inner = "tf.TensorListPushBack"(%first, %item) : ($list, $ints) -> $list
			%next = "tf.TensorListPushBack"(%state, %inner) : ($list, $list) -> $list`) + listLength},
		"push onto a stack": {numbers, "$ints", "$ints", `
			%first = "tf.StackV2"(%none) {elem_type = i32} : ($int) -> $handle
			` + forever("$handle", `%pushed = "tf.StackPushV2"(%state, %item) : ($handle, $ints) -> $ints
			%next = "tf.Identity"(%state) : ($handle) -> $handle`) + `%r = "tf.StackPopV2"(%last#0) : ($handle) -> $ints`},
		"reserve a list": {tensor.Scalar[int32](1 << 25), "$int", "$int", `
			%list = "tf.TensorListReserve"(%none, %x) : ($int, $int) -> $list
			%longer = "tf.TensorListPushBack"(%list, %x) : ($list, $int) -> $list
			%r = "tf.TensorListLength"(%longer) : ($list) -> $int`},
	} {
		t.Run(name, func(t *testing.T) {
			model := loadBody(t, c.argument, c.result, c.body, lathe.WithLimits(lathe.Limits{Memory: most}))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := model.Call(t.Context(), lathe.Tensors{"arg0": c.input})
			runtime.ReadMemStats(&after)
			allocated := after.TotalAlloc - before.TotalAlloc
			if err == nil || !strings.Contains(err.Error(), "--max-memory") || allocated > 64*most {
				t.Errorf("got %.200v, after allocating %d bytes", err, allocated)
			}
		})
	}
}

// expiring is cancelled once it has been asked so many times, which a kernel that never asks does not reach.
type expiring struct {
	context.Context
	left atomic.Int64
}

func (e *expiring) Err() error {
	if e.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

const sortBody = `%r = "stablehlo.sort"(%x) ({ ^less(%a: $int, %b: $int):
		%c = "stablehlo.compare"(%a, %b) {comparison_direction = #stablehlo<comparison_direction LT>} : ($int, $int) -> tensor<i1>
		"stablehlo.return"(%c) : (tensor<i1>) -> ()
	}) {dimension = 0 : i64, is_stable = true} : ($ints) -> $ints`

func TestLongOpsNoticeCancellation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := dense.Map(make([]int32, 1<<21), func(int32) int32 { return int32(random.Uint32()) >> 12 })
	few, texts := dense.Vector(numbers[:1000]...), dense.Vector(make([]string, 1000)...)
	for name, c := range map[string]struct {
		input  *tensor.Tensor
		typ    string
		device lathe.Device
		body   string
	}{
		"unique":         {few, "$ints", lathe.CPU(), `%r, %i = "tf.Unique"(%x) : ($ints) -> ($ints, $ints)`},
		"strip":          {texts, "$texts", lathe.CPU(), `%r = "tf.StringStrip"(%x) : ($texts) -> $texts`},
		"join":           {texts, "$texts", lathe.CPU(), `%r = "tf.Add"(%x, %x) : ($texts, $texts) -> $texts`},
		"reference sort": {few, "$ints", lathe.Reference(), sortBody},
		"sort":           {dense.Vector(numbers...), "$ints", lathe.CPU(), sortBody},
	} {
		model, inputs := loadBody(t, c.typ, c.typ, c.body, lathe.WithDevice(c.device)), lathe.Tensors{"arg0": c.input}
		result := diag.Must(model.Call(t.Context(), inputs))["result0"]
		if name == "sort" && !slices.Equal(dense.Values[int32](result), slices.Sorted(slices.Values(numbers))) {
			t.Error("the numbers are not sorted")
		}
		ctx := &expiring{Context: t.Context()}
		ctx.left.Store(20)
		if _, err := model.Call(ctx, inputs); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
