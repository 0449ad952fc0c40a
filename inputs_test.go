package lathe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/checkpoint"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

const (
	anyRank = "unknown_rank: true"
	column  = "dim { size: -1 } dim { size: 1 }"
)

// floatNode returns a node on float32, whose shape attribute is left out if it is empty.
func floatNode(name, op, shape string, inputs ...string) string {
	const isFloat = `attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "T" value { type: DT_FLOAT } }`
	text := fmt.Sprintf("name: %q op: %q %s", name, op, isFloat)
	for _, input := range inputs {
		text += fmt.Sprintf(" input: %q", input)
	}
	if shape != "" {
		text += ` attr { key: "shape" value { shape { ` + shape + ` } } }`
	}
	return "node { " + text + " }\n"
}

// savedModelText writes a SavedModel whose signature has the output y, and inputs given as "NAME=TENSOR".
func savedModelText(t *testing.T, nodes, more string, inputs ...string) string {
	ports := `outputs { key: "y" value { name: "y:0" dtype: DT_FLOAT } }`
	for _, input := range inputs {
		name, source, _ := strings.Cut(input, "=")
		ports += fmt.Sprintf(` inputs { key: %q value { name: %q dtype: DT_FLOAT } }`, name, source)
	}
	const layout = `meta_graphs { graph_def { %s } signature_def { key: "serving_default" value { %s } } %s }`
	text := fmt.Sprintf(layout, nodes, ports, more)
	folder := t.TempDir()
	diag.Must(0, os.WriteFile(filepath.Join(folder, "saved_model.pbtxt"), []byte(text), 0o666))
	return folder
}

// gives compares the output y with a text, or the refusal with a part of one.
func gives(t *testing.T, model *lathe.Model, inputs lathe.Tensors, want string) {
	t.Helper()
	results, err := model.Call(t.Context(), inputs)
	if err == nil && results["y"].String() != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%v gives %v and %v, want %s", inputs, results, err, want)
	}
}

func TestInputsWithDefaultsAreOptional(t *testing.T) {
	nodes := floatNode("x", "Placeholder", anyRank) +
		`node { name: "two" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 2 } } } }` +
		floatNode("scale", "PlaceholderWithDefault", anyRank, "two") +
		floatNode("scaled", "Mul", "", "x", "scale") +
		floatNode("bias", "PlaceholderWithDefault", anyRank, "scaled") +
		floatNode("y", "AddV2", "", "scaled", "bias")
	model := load(t, savedModelText(t, nodes, "", "x=x:0", "scale=scale:0", "bias=bias:0"))
	x, ten := dense.Vector[float32](1, 3), tensor.Scalar[float32](10)
	gives(t, model, lathe.Tensors{"x": x}, "float32[2] [4 12]")
	gives(t, model, lathe.Tensors{"x": x, "scale": ten}, "float32[2] [20 60]")
	gives(t, model, lathe.Tensors{"x": x, "bias": ten}, "float32[2] [12 16]")
	gives(t, model, lathe.Tensors{"scale": ten}, `needs the input "x"`)
	for _, input := range diag.Must(model.Signature("")).Inputs() {
		if input.Optional != (input.Name != "x") {
			t.Errorf("%v is optional: %v", input, input.Optional)
		}
	}
}

func TestARandomDefaultMustBeGiven(t *testing.T) {
	nodes := `node { name: "size" op: "Const" attr { key: "value" value { tensor {
			dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 2 } } } }
		node { name: "noise" op: "RandomUniform" input: "size" attr { key: "dtype" value { type: DT_FLOAT } } }` +
		floatNode("z", "PlaceholderWithDefault", anyRank, "noise") + floatNode("y", "Sub", "", "z", "noise")
	gives(t, load(t, savedModelText(t, nodes, "", "z=z:0")), nil, `needs the input "z"`)
}

func TestTwoNamesForOneInput(t *testing.T) {
	nodes := floatNode("x", "Placeholder", anyRank) + floatNode("y", "Neg", "", "x")
	model := load(t, savedModelText(t, nodes, "", "image=x:0", "inputs=x"))
	one, two := dense.Vector[float32](1), dense.Vector[float32](2)
	for _, inputs := range []lathe.Tensors{{"image": one}, {"inputs": one}, {"image": one, "inputs": one.Clone()}} {
		gives(t, model, inputs, "float32[1] [-1]")
	}
	gives(t, model, lathe.Tensors{"image": one, "inputs": two}, "are one tensor of the model, but differ")
}

func TestAnInputMayLeaveOutItsLastAxesOfSizeOne(t *testing.T) {
	x, vector := floatNode("x", "Placeholder", column), dense.Vector[float32](1, 2, 5)
	model := load(t, savedModelText(t, x+floatNode("y", "AddV2", "", "x", "x"), "", "x=x:0"))
	gives(t, model, lathe.Tensors{"x": vector}, "float32[3] [2 4 10]")
	gives(t, model, lathe.Tensors{"x": tensor.Scalar[float32](4)}, "float32[] 8")
	gives(t, model, lathe.Tensors{"x": dense.Reshape(vector, 3, 1)}, "float32[3,1] [[2] [4] [10]]")
	gives(t, model, lathe.Tensors{"x": dense.Reshape(vector, 1, 3)}, "the model expects float32[?,1]")
	product := load(t, savedModelText(t, x+floatNode("y", "MatMul", "", "x", "x"), "", "x=x:0"))
	gives(t, product, lathe.Tensors{"x": vector}, "the model expects float32[?,1]")
}

func TestListedVariablesAreRestoredWithoutASaver(t *testing.T) {
	var collection string
	for _, text := range []string{
		`variable_name: "w:0"`,
		`variable_name: "v/part_1:0" save_slice_info_def { full_name: "v" full_shape: 4 var_offset: 2 var_shape: 2 }`,
	} {
		var record tfproto.VariableDef
		diag.Must(0, prototext.Unmarshal([]byte(text), &record))
		collection += fmt.Sprintf(" value: %q", diag.Must(proto.Marshal(&record)))
	}
	nodes := floatNode("w", "VariableV2", "dim { size: 2 }") + floatNode("v/part_1", "VariableV2", "dim { size: 2 }") +
		floatNode("y", "Mul", "", "w", "v/part_1")
	folder := savedModelText(t, nodes, `collection_def { key: "variables" value { bytes_list {`+collection+` } } }`)
	diag.Must(0, os.Mkdir(filepath.Join(folder, "variables"), 0o777))
	saved := lathe.Tensors{"w": dense.Vector[float32](2, 3), "v": dense.Vector[float32](1, 10, 100, 1000)}
	diag.Must(0, checkpoint.Write(filepath.Join(folder, "variables", "variables"), saved))
	gives(t, load(t, folder), nil, "float32[2] [200 3000]")
}

func TestASecondStageTakesZeroDetections(t *testing.T) {
	const body = `%half = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
		%most = "tf.Const"() {value = dense<4> : $int} : () -> $int
		%boxes = "tf.Const"() {value = dense<[[0.0, 0.0, 1.0, 1.0]]> : tensor<1x4xf32>} : () -> tensor<1x4xf32>
		%image = "tf.Const"() {value = dense<1.0> : tensor<1x5x5x2xf32>} : () -> tensor<1x5x5x2xf32>
		%filter = "tf.Const"() {value = dense<1.0> : tensor<3x3x2x2xf32>} : () -> tensor<3x3x2x2xf32>
		%sides = "tf.Const"() {value = dense<4> : tensor<2xi32>} : () -> tensor<2xi32>
		%axes = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
		%kept = "tf.NonMaxSuppressionV3"(%boxes, %x, %most, %half, %half)
			: (tensor<1x4xf32>, tensor<1xf32>, $int, tensor<f32>, tensor<f32>) -> tensor<?xi32>
		%found = "tf.GatherV2"(%boxes, %kept, %zero) : (tensor<1x4xf32>, tensor<?xi32>, $int) -> tensor<?x4xf32>
		%crops = "tf.CropAndResize"(%image, %found, %kept, %sides)
			: (tensor<1x5x5x2xf32>, tensor<?x4xf32>, tensor<?xi32>, tensor<2xi32>) -> tensor<?x4x4x2xf32>
		%maps = "tf.Conv2D"(%crops, %filter) {strides = [1, 1, 1, 1], padding = "VALID"}
			: (tensor<?x4x4x2xf32>, tensor<3x3x2x2xf32>) -> tensor<?x2x2x2xf32>
		%means = "tf.Mean"(%maps, %axes) : (tensor<?x2x2x2xf32>, tensor<2xi32>) -> tensor<?x2xf32>
		%r = "tf.Softmax"(%means) : (tensor<?x2xf32>) -> tensor<?x2xf32>`
	for _, device := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
		model := loadBody(t, "tensor<1xf32>", "tensor<?x2xf32>", body, lathe.WithDevice(device))
		for score, want := range map[float32]*tensor.Tensor{
			0.1: dense.Of([]float32{}, 0, 2), 0.9: dense.Of([]float32{0.5, 0.5}, 1, 2),
		} {
			results, err := model.Call(t.Context(), lathe.Tensors{"arg0": dense.Vector(score)})
			if err != nil || !results["result0"].Equal(want) {
				t.Errorf("a score of %v gives %v and %v, want %v", score, results, err, want)
			}
		}
	}
}
