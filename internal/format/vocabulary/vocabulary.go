// Package vocabulary reads the text files from which TensorFlow fills lookup tables.
package vocabulary

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// What an index may name besides a column.
const (
	lineNumber = -1
	wholeLine  = -2
)

// File is the lines of a vocabulary, with the op that specifies how to split them.
type File struct {
	op    *ir.Op
	path  *tensor.Tensor
	lines []string
}

// Read reads the asset at path for an InitializeTableFromTextFileV2. It throws if it cannot.
func Read(ctx context.Context, op *ir.Op, assets fs.FS, path *tensor.Tensor) File {
	size := op.Int("vocab_size")
	var lines []string
	for line := range strings.Lines(string(readAsset(ctx, assets, path))) {
		if len(lines) == size {
			break
		}
		// TensorFlow drops carriage returns wherever they are.
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\r", "")
		lines = append(lines, line)
		diag.Require(line != "", "line %d of %v is empty", len(lines), path)
	}
	diag.Require(size < 0 || len(lines) == size, "%v has %d lines, where %d are expected", path, len(lines), size)
	return File{op: op, path: path, lines: lines}
}

// Keys returns the key of each line.
func (f File) Keys(dtype tensor.DType) *tensor.Tensor { return f.column(f.op.Int("key_index"), dtype) }

// Values returns the value of each line.
func (f File) Values(dtype tensor.DType) *tensor.Tensor {
	return f.column(f.op.Int("value_index"), dtype)
}

func readAsset(ctx context.Context, assets fs.FS, path *tensor.Tensor) []byte {
	diag.Require(path.Len() == 1, "a file's name must be one string, but has shape %v", path.Shape())
	name := dense.Values[string](path)[0]
	if assets == nil {
		diag.Throw(diag.Errorf("the model reads %q, but a model that is one file may read no other", name).
			Fix("export a SavedModel, with the file as an asset"))
	}
	if info, err := fs.Stat(assets, name); err == nil {
		limit.CheckSize(ctx, name, info.Size())
	}
	data, err := fs.ReadFile(assets, name)
	if errors.Is(err, files.ErrOutside) {
		diag.Throw(diag.Errorf("the model reads a file that is not its own: %w", err).
			Fix("if you trust the model, export it with a copy of the file as an asset"))
	}
	if err != nil {
		diag.Throw(diag.Errorf("cannot read the model's asset: %w", err).
			Fix("copy the whole SavedModel folder, with its assets folder"))
	}
	return data
}

func (f File) column(index int, dtype tensor.DType) *tensor.Tensor {
	fields := make([]string, len(f.lines))
	delimiter, offset := f.op.Str("delimiter"), f.op.Int("offset")
	for i, line := range f.lines {
		switch index {
		case lineNumber:
			fields[i] = strconv.Itoa(i)
		case wholeLine:
			fields[i] = line
		default:
			columns := strings.Split(line, delimiter)
			diag.Require(index >= 0 && index < len(columns), "line %d of %v has no column %d", i+1, f.path, index)
			fields[i] = columns[index]
		}
	}
	if dtype == tensor.String {
		return dense.Vector(fields...)
	}
	if dtype == tensor.Float32 || dtype == tensor.Float64 {
		return parseColumn(fields, dtype, func(field string) (float64, error) {
			return strconv.ParseFloat(field, 8*dtype.Size())
		})
	}
	// TensorFlow adds the offset to line numbers and to int32 columns, but not to int64 ones.
	if index != lineNumber && dtype != tensor.Int32 {
		offset = 0
	}
	return parseColumn(fields, dtype, func(field string) (int64, error) {
		number, err := strconv.ParseInt(field, 10, 8*dtype.Size())
		return number + int64(offset), err
	})
}

func parseColumn[T int64 | float64](fields []string, dtype tensor.DType, parse func(string) (T, error)) *tensor.Tensor {
	numbers := make([]T, len(fields))
	for i, field := range fields {
		var err error
		numbers[i], err = parse(strings.TrimSpace(field))
		diag.Require(err == nil, "line %d of the vocabulary has %q, which is not a %v", i+1, field, dtype)
	}
	return dense.FromNumbers(dtype, numbers, len(numbers))
}
