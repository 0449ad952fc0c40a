package fuzz

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/checkpoint"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

const root = "../../../"

// opGraphs returns GraphDefs of one op each: all of them when fuzzing, and otherwise a few.
func opGraphs(f *testing.F) (graphs [][]byte) {
	for i, c := range fixture.OpCases(f, root+"testdata/ops.tar.gz") {
		if len(c.Graph) < 8<<10 && (i%100 == 0 || flag.Lookup("test.fuzz").Value.String() != "") {
			graphs = append(graphs, c.Graph)
		}
	}
	return graphs
}

func fuzzFile(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, fstest.MapFS{"model": {Data: data}}, "model") })
}

// seedConverted adds what lathe itself makes of the graphs.
func seedConverted(f *testing.F, output string, options ...lathe.Option) {
	source, output := filepath.Join(f.TempDir(), "graph.pb"), filepath.Join(f.TempDir(), output)
	for _, graph := range opGraphs(f) {
		diag.Must(0, os.WriteFile(source, graph, 0o666))
		made, err := lathe.Convert(f.Context(), source, output, append(options, lathe.WithoutCheck())...)
		if err == nil && made.Bytes < 4<<10 {
			f.Add(diag.Must(os.ReadFile(output)))
		}
	}
}

func FuzzGraphDef(f *testing.F) {
	for i, data := range opGraphs(f) {
		var graph tfproto.Graph
		if f.Add(data); i%4 == 0 && proto.Unmarshal(data, &graph) == nil {
			f.Add(diag.Must(prototext.Marshal(&graph)))
		}
	}
	fuzzFile(f)
}

func FuzzTFLite(f *testing.F) {
	f.Add(diag.Must(os.ReadFile(root + "testdata/builtins/model.tflite")))
	f.Add(diag.Must(os.ReadFile(root + "testdata/quantized/model.tflite")))
	f.Add(diag.Must(os.ReadFile(root + "testdata/borrowed/model.tflite")))
	seedConverted(f, "model.tflite")
	fuzzFile(f)
}

func FuzzMLIR(f *testing.F) {
	seedConverted(f, "model.mlir")
	seedConverted(f, "model.mlir", lathe.WithDialect("tf"))
	fuzzFile(f)
}

func FuzzVHLO(f *testing.F) {
	seedConverted(f, "model.mlirbc")
	fuzzFile(f)
}

// savedModels returns the fixtures, each as files.
func savedModels() (models []fstest.MapFS) {
	for _, folder := range append(diag.Must(filepath.Glob(root+"testdata/models/*")), root+"examples/digits/model") {
		files := fstest.MapFS{}
		diag.Must(0, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = &fstest.MapFile{Data: diag.Must(os.ReadFile(filepath.Join(folder, name)))}
			}
			return err
		}))
		models = append(models, files)
	}
	return models
}

// fuzzPart overwrites a few bytes of one file of a SavedModel, which keeps the rest of a long message whole.
func fuzzPart(f *testing.F, name string, use func(t *testing.T, files fstest.MapFS, whole []byte)) {
	models := slices.DeleteFunc(savedModels(), func(files fstest.MapFS) bool { return files[name] == nil })
	for i := range models {
		f.Add(uint8(i), uint32(0), []byte{}, uint32(0), []byte{})
		f.Add(uint8(i), uint32(9), []byte{1}, uint32(50), []byte{0x7f})
	}
	f.Fuzz(func(t *testing.T, model uint8, at uint32, patch []byte, secondAt uint32, secondPatch []byte) {
		files := models[int(model)%len(models)]
		whole := files[name].Data
		defer func() { files[name].Data = whole }()
		data, size := slices.Clone(whole), uint32(len(whole))
		const spread = 2654435761 // The fuzzer changes numbers by small steps.
		copy(data[at*spread%size:], patch[:min(len(patch), 4)])
		copy(data[secondAt*spread%size:], secondPatch[:min(len(secondPatch), 1)])
		files[name].Data = data
		use(t, files, whole)
	})
}

func FuzzSavedModel(f *testing.F) {
	fuzzPart(f, "saved_model.pb", func(t *testing.T, files fstest.MapFS, _ []byte) { exercise(t, files, ".") })
}

// mendChecksums gives the blocks of a damaged index the checksums that let the damage through.
func mendChecksums(damaged, whole []byte) {
	table := crc32.MakeTable(crc32.Castagnoli)
	masked := func(crc uint32) uint32 { return (crc>>15 | crc<<17) + 0xa282ead8 }
	for start, end, crc := 0, 1, uint32(0); end+4 <= len(whole); end++ {
		if crc = crc32.Update(crc, table, whole[end-1:end]); masked(crc) == binary.LittleEndian.Uint32(whole[end:]) {
			binary.LittleEndian.PutUint32(damaged[end:], masked(crc32.Checksum(damaged[start:end], table)))
			start, end, crc = end+4, end+4, 0
		}
	}
}

func FuzzCheckpoint(f *testing.F) {
	const index = "variables/variables.index"
	fuzzPart(f, index, func(t *testing.T, files fstest.MapFS, whole []byte) {
		mendChecksums(files[index].Data, whole)
		watch(t, func(context.Context) (errs []error) {
			reader, err := checkpoint.OpenFS(files, "variables/variables")
			if err != nil {
				return []error{err}
			}
			defer reader.Close()
			for _, entry := range reader.Entries() {
				_, err := reader.Read(entry.Name)
				errs = append(errs, err)
			}
			return errs
		})
		exercise(t, files, ".")
	})
}

func FuzzNumPy(f *testing.F) {
	f.Add(diag.Must(os.ReadFile(root + "examples/digits/samples.npz")))
	for _, array := range []*tensor.Tensor{
		dense.Zeros(tensor.Float64, 2, 3),
		dense.Vector("a", "bc"),
		dense.Vector(true),
		tensor.Scalar(int16(1)),
	} {
		var file bytes.Buffer
		diag.Must(0, tensor.WriteNPY(&file, array))
		f.Add(file.Bytes())
		fortran := bytes.Replace(file.Bytes(), []byte("False"), []byte("True "), 1)
		f.Add(bytes.Replace(fortran, []byte("'<"), []byte("'>"), 1))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		watch(t, func(context.Context) []error {
			_, err := tensor.ReadNPY(bytes.NewReader(data))
			_, zipErr := tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
			return []error{err, zipErr}
		})
	})
}
