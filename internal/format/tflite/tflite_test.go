package tflite

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// giving returns a module whose one function returns these constants.
func giving(constants ...*ir.Constant) ir.Module {
	m, body := ir.NewModule(), ir.NewBlock()
	b, results := ir.AtEnd(body, diag.Node("weights")), []*ir.Value{}
	for _, c := range constants {
		results = append(results, tfl.Constant(b, c))
	}
	b.Create(ir.State{Def: ir.Return, Operands: results})
	m.AddFunc("main", body).Attrs = ir.Attrs{"sym_name": "main"}
	return m
}

func bytesOf(t *testing.T, m ir.Module, limit int64) []byte {
	t.Helper()
	var data bytes.Buffer
	file, err := encode(m, nil, limit)
	if err == nil {
		err = file.Write(t.Context(), &data, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestConstantsSurviveInsideAndOutside(t *testing.T) {
	nibbles := ir.Quantized(ir.Quant{
		Storage:    ir.Signed(4),
		Expressed:  ir.F32,
		Min:        -8,
		Max:        7,
		Axis:       0,
		Scales:     []float64{0.5, 2, 4},
		ZeroPoints: make([]int64, 3),
	})
	constants := []*ir.Constant{
		ir.ConstantOf(dense.Vector[float32](1, 2, 3)), ir.ConstantOf(dense.Vector("a", "", "bc")),
		ir.ConstantOf(dense.Vector(true, false)),
		ir.ConstantOf(dense.Zeros(tensor.Int64, 0, 2)),
		ir.ConstantOf(dense.Vector[int8](-7, 7, -1)).As(ir.Tensor(nibbles, 3)),
	}
	for _, limit := range []int64{maxFlatbuffer, 0} {
		data := bytesOf(t, giving(constants...), limit)
		for _, buffer := range rootOf(data).children(modelBuffers)[1:] {
			inside, _ := buffer.vector(bufferData, 1)
			outside := scalar[uint64](buffer, bufferOffset, 0)
			if (outside > 0) != (limit == 0) || (uint64(inside)+outside)%alignment != 0 {
				t.Errorf("with the limit %d, a buffer lies at %d or at %d", limit, inside, outside)
			}
		}
		for i, v := range diag.Must(Read(data)).Symbols().Func("subgraph_0").Body().Returned() {
			if got := v.Constant(); got.Type() != constants[i].Type() || !got.Must().Equal(constants[i].Must()) {
				t.Errorf("got %v, want %v", got.Must(), constants[i].Must())
			}
		}
	}
}

func TestWeightsAreReadOnceAndOnlyToWrite(t *testing.T) {
	reads := 0
	weights := ir.Lazy(ir.Tensor(ir.F32, 2*ir.SmallConstant), func() (*tensor.Tensor, error) {
		reads++
		return tensor.Zeros(tensor.Float32, 2*ir.SmallConstant)
	})
	m := giving(weights, weights)
	if diag.Must(Encode(m)); reads != 0 {
		t.Errorf("laying the file out read the weights %d times", reads)
	}
	if data := bytesOf(t, m, maxFlatbuffer); reads != 1 || len(data) > 9*ir.SmallConstant {
		t.Errorf("got %d bytes after %d reads", len(data), reads)
	}
}

func TestMetadataAndAttachmentsSurvive(t *testing.T) {
	m := giving(ir.ConstantOf(dense.Vector[float32](1, 2)))
	m.SetAttr(tfl.Metadata, ir.Attrs{"TFLITE_METADATA": "\x00\xffbytes", "min_runtime_version": "1.5"})
	m.SetAttr(tfl.Attachments, ir.Attrs{"labels.txt": "cat\ndog\n"})
	read := diag.Must(Read(bytesOf(t, m, maxFlatbuffer)))
	if got := ir.Key(read.Attrs[tfl.Metadata]); got != ir.Key(ir.Attrs{"TFLITE_METADATA": "\x00\xffbytes"}) {
		t.Errorf("the metadata is %s", got)
	}
	if got := ir.Key(read.Attrs[tfl.Attachments]); got != ir.Key(m.Attrs[tfl.Attachments]) {
		t.Errorf("the attachments are %s", got)
	}
}

func TestArenaPlanHasAnOffsetForEachTensor(t *testing.T) {
	m := giving(ir.ConstantOf(dense.Vector[float32](1, 2)))
	end := First(m).Func.Body().Last()
	end.SetIn(0, ir.Before(end).MakeTyped(tfl.Neg, end.In(0).Type(), nil, end.In(0)))
	var data bytes.Buffer
	diag.Must(0, diag.Must(EncodeWithArena(m, map[*ir.Value]int64{end.In(0): 48})).Write(t.Context(), &data, nil))
	root := rootOf(data.Bytes())
	entry := portsIn(root.children(modelMetadata))[0]
	plan := dense.View[int32](bytes.Clone(root.children(modelBuffers)[entry.tensor].raw(bufferData, 1)))
	if entry.name != "OfflineMemoryAllocation" || !slices.Equal(plan, []int32{1, 1, 2, -1, 48}) {
		t.Errorf("%s holds %v", entry.name, plan)
	}
}

func TestDamagedFilesAreRefusedInGoodOrder(t *testing.T) {
	whole, random := diag.Must(os.ReadFile("../../../testdata/builtins/model.tflite")), rand.New(rand.NewPCG(1, 2))
	for trial := range 80 {
		data, cut := bytes.Clone(whole), trial%10 == 0
		if data[random.IntN(len(data))] = byte(random.Uint32()); cut {
			data = data[:random.IntN(len(data)/2)]
		}
		if _, err := Read(data); err == nil && cut || err != nil && strings.Contains(err.Error(), "internal error") {
			t.Errorf("trial %d: got %v", trial, err)
		}
	}
}
