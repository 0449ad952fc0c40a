package tensor_test

import (
	"bytes"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

func readArchive(t *testing.T, data []byte) map[string]*tensor.Tensor {
	t.Helper()
	arrays, err := tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return arrays
}

func TestReadWhatNumPySaves(t *testing.T) {
	numbers, words := dense.FromNumbers(tensor.Float32, dense.Iota(24), 2, 3, 4), dense.Vector("é", "", "two words")
	want := map[string]*tensor.Tensor{
		"plain": numbers, "big_endian": numbers, "fortran": numbers, "bytes": words, "unicode": words,
		"complex": dense.Vector[complex64](1 + 2i), "scalar": tensor.Scalar(true),
	}
	got := readArchive(t, diag.Must(os.ReadFile("testdata/arrays.npz")))
	if !maps.EqualFunc(got, want, (*tensor.Tensor).Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNPZRoundTrip(t *testing.T) {
	want := map[string]*tensor.Tensor{
		"a/b:1": dense.Of([]string{"", "x\x00y"}, 2, 1),
		"empty": dense.Zeros(tensor.String, 0),
		"blank": tensor.Scalar(""),
	}
	for dtype := tensor.Bool; dtype < tensor.String; dtype++ {
		want[dtype.String()] = dense.FromNumbers(dtype, dense.Iota(6), 3, 2)
	}
	var archive bytes.Buffer
	if err := tensor.WriteNPZ(&archive, want); err != nil {
		t.Fatal(err)
	}
	if got := readArchive(t, archive.Bytes()); !maps.EqualFunc(got, want, (*tensor.Tensor).Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadNPY(t *testing.T) {
	file := func(descr, shape string) string {
		header := "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}"
		return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + "1234"
	}
	for want, data := range map[string]string{
		"not a NumPy array":                    "1,2,3\n",
		"header is cut short":                  file("'<f4'", "(1,)")[:20],
		"needs 8000000000 bytes, but 4 follow": file("'<f4'", "(2000000000,)"),
		"pickled":                              file("'|O'", "(1,)"),
		`dtype "M8[s]"`:                        file("'<M8[s]'", "(1,)"),
		"plain numbers or strings":             file("[('x', '<f4')]", "(1,)"),
		"negative dimension":                   file("'<f4'", "(-1,)"),
		"too large":                            file("'|S0'", "(2000000000,)"),
	} {
		if _, err := tensor.ReadNPY(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDamagedNPZIsDescribedInPlainWords(t *testing.T) {
	array, _ := tensor.New([]string{"some text"}, 1)
	var archive bytes.Buffer
	if err := tensor.WriteNPZ(&archive, map[string]*tensor.Tensor{"x": array}); err != nil {
		t.Fatal(err)
	}
	whole := archive.Bytes()
	changed := bytes.Replace(whole, []byte("some"), []byte("same"), 1)
	for want, data := range map[string][]byte{
		"not a whole .npz archive, as numpy.savez writes: not a valid zip file": whole[:len(whole)/2],
		`array "x": checksum error`: changed,
	} {
		if _, err := tensor.ReadNPZ(bytes.NewReader(data), int64(len(data))); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStringsKeepTheirLastZeroBytesOrAreRefused(t *testing.T) {
	for _, c := range []struct {
		values []string
		held   bool
	}{
		{[]string{"ab\x00"}, true},
		{[]string{"\x00\x00\x00", "abc"}, true},
		{[]string{"a\x00b", ""}, true},
		{[]string{"ab\x00", "a"}, false},
		{[]string{"a\x00"}, false}, // Two raw bytes are a bfloat16.
	} {
		var file bytes.Buffer
		written, _ := tensor.New(c.values, len(c.values))
		err := tensor.WriteNPY(&file, written)
		read, _ := tensor.ReadNPY(&file)
		if c.held != (err == nil) || c.held && !written.Equal(read) {
			t.Errorf("%q gives %v, %v", c.values, read, err)
		}
	}
}
