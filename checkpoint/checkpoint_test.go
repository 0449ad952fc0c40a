package checkpoint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorlathe/lathe/checkpoint"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

func Example() {
	reader, err := checkpoint.Open("testdata/ckpt")
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	for _, entry := range reader.Entries() {
		fmt.Println(entry.Name, entry.DType, entry.Shape)
	}
	fmt.Println(reader.Read("weights"))
	// Output:
	// none float32 [0,2]
	// sliced uint8 [3,200]
	// step int64 []
	// weights float32 [2,2]
	// words string [2,2]
	// float32[2,2] [[1.5 -2] [0 3]] <nil>
}

func contents() map[string]*tensor.Tensor {
	sliced := make([]uint8, 600)
	for i := range sliced {
		sliced[i] = uint8(i % 251)
	}
	return map[string]*tensor.Tensor{
		"none":    dense.Zeros(tensor.Float32, 0, 2),
		"sliced":  dense.Of(sliced, 3, 200),
		"step":    tensor.Scalar(int64(7)),
		"weights": dense.Of([]float32{1.5, -2, 0, 3}, 2, 2),
		"words":   dense.Of([]string{"lathe", "", "\x00é", strings.Repeat("x", 200)}, 2, 2),
	}
}

func TestReadByAnyOfItsNames(t *testing.T) {
	for _, name := range []string{"ckpt", "ckpt.index", "ckpt.data-00001-of-00002"} {
		reader := diag.Must(checkpoint.Open("testdata/" + name))
		for key, want := range contents() {
			if got, err := reader.Read(key); !want.Equal(got) {
				t.Errorf("%s is %v, %v; want %v", key, got, err, want)
			}
		}
		if _, err := reader.Read("bias"); err == nil || !strings.Contains(err.Error(), `has no tensor "bias"`) {
			t.Errorf("a missing tensor gives %v", err)
		}
		reader.Close()
	}
}

// readAll returns the first error, and fails the test if a tensor is read wrongly without one.
func readAll(t *testing.T, files fstest.MapFS) error {
	reader, err := checkpoint.OpenFS(files, "ckpt")
	if err != nil {
		return err
	}
	defer reader.Close()
	for key, want := range contents() {
		got, err := reader.Read(key)
		if err != nil {
			return err
		}
		if !want.Equal(got) {
			t.Fatalf("%s is read as %v with no error", key, got)
		}
	}
	return nil
}

func TestAFolderIsRefusedWithTheNameToGive(t *testing.T) {
	_, err := checkpoint.Open("../examples/digits/model")
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "variables/variables.index") {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNeverSilent(t *testing.T) {
	files := fstest.MapFS{}
	for _, entry := range diag.Must(os.ReadDir("testdata")) {
		files[entry.Name()] = &fstest.MapFile{Data: diag.Must(os.ReadFile("testdata/" + entry.Name()))}
	}
	for name, file := range files {
		whole := file.Data
		for i := range whole {
			whole[i] ^= 0x55
			// Parts of the index are padding, or are never read.
			err := readAll(t, files)
			unnoticed := err == nil && name != "ckpt.index"
			isFault := err != nil && strings.Contains(err.Error(), "internal error")
			if unnoticed || isFault {
				t.Fatalf("changing byte %d of %s gives %v", i, name, err)
			}
			whole[i] ^= 0x55
		}
		file.Data = whole[:len(whole)-1]
		err := readAll(t, files)
		if err == nil || !strings.Contains(err.Error(), "cut short") || !strings.Contains(err.Error(), name) {
			t.Errorf("cutting %s gives %v", name, err)
		}
		file.Data = whole
	}
}
