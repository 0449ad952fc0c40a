package lathe_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

// callText loads MLIR text, and calls it with a number.
func callText(t *testing.T, text string, number int32, limits lathe.Limits) error {
	model, err := lathe.LoadFS(t.Context(), fstest.MapFS{"m": {Data: []byte(text)}}, "m", lathe.WithLimits(limits))
	if err != nil {
		return err
	}
	defer model.Close()
	_, err = model.Call(t.Context(), lathe.Tensors{"arg0": dense.Vector(number)})
	return err
}

func function(result, body string) string {
	return fmt.Sprintf("func.func @main(%%n: tensor<1xi32>) -> tensor<%s> {\n%s\nreturn %%r : tensor<%[1]s>\n}\n",
		result, body)
}

func TestLimitsRefuseAndCanBeRaised(t *testing.T) {
	fill := function("?xf32", `%one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
		%r = "tf.Fill"(%n, %one) : (tensor<1xi32>, tensor<f32>) -> tensor<?xf32>`)
	doubling := function("1xi32", `%r = "func.call"(%n) {callee = @f0} : (tensor<1xi32>) -> tensor<1xi32>`)
	for i := range 8 {
		op := fmt.Sprintf(`"func.call"(%%s) {callee = @f%d}`, i+1)
		if i == 7 {
			op = `"tf.Neg"(%s)`
		}
		op += " : (tensor<1xi32>) -> tensor<1xi32>\n"
		doubling += strings.Replace(function("1xi32", fmt.Sprintf("%%a = "+op+"%%r = "+op, "%n", "%a")), "@main", fmt.Sprint("private @f", i), 1)
	}
	nested := `%r0 = "tf.Neg"(%n) : (tensor<1xi32>) -> tensor<1xi32>`
	for i := range 3 {
		nested = fmt.Sprintf(`%%r%d = "tf.CaseRegion"(%%zero) ({ %s "tf.Yield"(%%r%d) : (tensor<1xi32>) -> () }) {is_stateless = true} : (tensor<i32>) -> tensor<1xi32>`, i+1, nested, i)
	}
	nested = function("1xi32", `%zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32> `+strings.Replace(nested, "%r3", "%r", 1))
	deep := function("1x1x1xi32", `%r = "stablehlo.reshape"(%n) : (tensor<1xi32>) -> tensor<1x1x1xi32>`)

	for want, c := range map[string]struct {
		text string
		lathe.Limits
	}{
		"float32[1000] would take 3.9 KiB, more than the limit of 1000 B": {fill, lathe.Limits{Memory: 1000}},
		"more than the limit of 100 B":                                    {fill, lathe.Limits{Size: 100}},
		"more than 100 ops once its calls are expanded":                   {doubling, lathe.Limits{Ops: 100}},
		"lie more than 2 deep":                                            {nested, lathe.Limits{Nesting: 2}},
		"3 dimensions, more than the limit of 2":                          {deep, lathe.Limits{Rank: 2}},
	} {
		err := callText(t, c.text, 1000, c.Limits)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "WithLimits") {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := callText(t, c.text, 1000, lathe.Limits{}); err != nil {
			t.Errorf("within the default limits: %v", err)
		}
	}
	err := callText(t, strings.ReplaceAll(fill, "f32", "f64"), 1<<31-1, lathe.Limits{})
	if err == nil || !strings.Contains(err.Error(), "16 GiB") {
		t.Errorf("got %v", err)
	}
}

func TestALoneFileReadsNoOther(t *testing.T) {
	outer := t.TempDir()
	folder := filepath.Join(outer, "my modèl")
	diag.Must(0, os.Mkdir(folder, 0o777))
	for _, path := range []string{filepath.Join(outer, "words.txt"), filepath.Join(folder, "words.txt")} {
		diag.Must(0, os.WriteFile(path, []byte("a\nb\n"), 0o666))
	}
	for _, name := range []string{"words.txt", "../words.txt", filepath.ToSlash(filepath.Join(outer, "words.txt"))} {
		text := fmt.Sprintf(`func.func @main() -> tensor<i64> {
			%%name = "tf.Const"() {value = dense<%q> : tensor<!tf_type.string>} : () -> tensor<!tf_type.string>
			%%t = "tf.HashTableV2"() {shared_name = "t", key_dtype = !tf_type.string, value_dtype = i64} : () -> tensor<!tf_type.resource>
			"tf.InitializeTableFromTextFileV2"(%%t, %%name) {key_index = -2 : i64, value_index = -1 : i64} : (tensor<!tf_type.resource>, tensor<!tf_type.string>) -> ()
			%%r = "tf.LookupTableSizeV2"(%%t) : (tensor<!tf_type.resource>) -> tensor<i64>
			return %%r : tensor<i64> }`, name)
		diag.Must(0, os.WriteFile(filepath.Join(folder, "m.mlir"), []byte(text), 0o666))
		_, err := load(t, filepath.Join(folder, "m.mlir")).Call(t.Context(), nil)
		if err == nil || !strings.Contains(err.Error(), "may read no other") {
			t.Errorf("reading %s gives %v", name, err)
		}
	}
}

func TestModelsAsPeopleCopyThem(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my modèls", "数字")
	diag.Must(0, os.CopyFS(folder, os.DirFS("examples/digits/model")))
	paths := []string{folder, folder + string(filepath.Separator)}
	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(folder, link) == nil {
		paths = append(paths, link, link+"/")
	}
	for _, path := range paths {
		if got := digitsBy(t, load(t, path)); got != "int32[3] [7 2 4]" {
			t.Errorf("%s gives %s", path, got)
		}
	}
	mlir := function("1xi32", "// A comment.\n"+`%r = "tf.Neg"(%n) : (tensor<1xi32>) -> tensor<1xi32>`)
	graph := "# A comment.\nnode {\n name: 'arg0' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT32 } }\n}\nnode { name: 'y' op: 'Neg' input: 'arg0' }\n"
	for _, text := range []string{mlir, graph} {
		text = strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{
			text,
			"\ufeff" + text,
			"\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		} {
			if err := callText(t, saved, 1, lathe.Limits{}); err != nil {
				t.Errorf("%q: %v", saved, err)
			}
		}
	}
}
