package dtypes_test

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestRowsFollowTheConstants(t *testing.T) {
	want := map[tensor.DType]*ir.Type{
		tensor.Bool: ir.I1, tensor.Int8: ir.I8, tensor.Int16: ir.I16, tensor.Int32: ir.I32, tensor.Int64: ir.I64,
		tensor.Uint8: ir.U8, tensor.Uint16: ir.U16, tensor.Uint32: ir.U32, tensor.Uint64: ir.U64,
		tensor.Float16: ir.F16, tensor.BFloat16: ir.BF16, tensor.Float32: ir.F32, tensor.Float64: ir.F64,
		tensor.Complex64: ir.C64, tensor.Complex128: ir.C128, tensor.String: ir.String,
	}
	for dtype, elem := range want {
		if ir.ElemOf(dtype) != elem || elem.DType() != dtype || elem.Width() != dtypes.Tensor[dtype].Bits {
			t.Errorf("the row of %v describes %v, want %v", dtype, ir.ElemOf(dtype), elem)
		}
	}
}

func TestTensorFlowCodesMatchItsEnum(t *testing.T) {
	aliases := strings.NewReplacer("half", "float16", "double", "float64")
	for _, info := range dtypes.Tensor[1:] {
		name := aliases.Replace(tfproto.DataType(info.TensorFlow).Name())
		if name == "float" {
			name = "float32"
		}
		if name != info.Name {
			t.Errorf("%s has the code of %s", info.Name, name)
		}
	}
}

func TestCodesAreDistinct(t *testing.T) {
	type key struct {
		format string
		code   int
	}
	owners := map[key]string{}
	for _, info := range dtypes.All() {
		keys := []key{{"TFLite", info.TFLite}, {"VHLO", info.VHLO}}
		if info.Name != "" {
			keys = append(keys, key{"PJRT", info.PJRT})
		}
		for _, k := range keys {
			if owner, taken := owners[k]; taken && k.code != dtypes.None {
				t.Errorf("%s and %s share the code %d of %s", owner, info.MLIR, k.code, k.format)
			}
			owners[k] = info.MLIR
		}
	}
}

func TestGreatestFinite(t *testing.T) {
	for dtype, want := range map[tensor.DType]float64{
		tensor.Float16: 65504, tensor.BFloat16: 0x1.fep127,
		tensor.Float32: math.MaxFloat32, tensor.Float64: math.MaxFloat64, tensor.Int32: 0,
	} {
		if got := dtypes.Tensor[dtype].GreatestFinite(); got != want {
			t.Errorf("%v: got %v, want %v", dtype, got, want)
		}
	}
}

func TestTheCHeaderHasEachType(t *testing.T) {
	header, err := os.ReadFile("../../../cmd/liblathe/lathe.h")
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range dtypes.Tensor[1:] {
		name := strings.ToUpper(tfproto.DataType(info.TensorFlow).Name())
		entry := fmt.Sprintf("TF_%s = %d", name, info.TensorFlow)
		if !regexp.MustCompile(entry + `\b`).Match(header) {
			t.Errorf("lathe.h lacks %s", entry)
		}
	}
}
