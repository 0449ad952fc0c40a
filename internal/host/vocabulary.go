package host

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/files"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/limit"
	"github.com/tensorlathe/lathe/tensor"
)

func init() { register(fillTableFromFile, tf.InitializeTableFromTextFileV2) }

// What an index may name besides a column.
const (
	lineNumber = -1
	wholeLine  = -2
)

// ReadFile returns the asset that a string scalar names.
func (c *Call) ReadFile(path *tensor.Tensor) []byte {
	diag.Require(path.Len() == 1, "a file's name must be one string, but has shape %v", path.Shape())
	name := dense.Values[string](path)[0]
	if c.Files == nil {
		diag.Throw(diag.Errorf("the model reads %q, but a model that is one file may read no other", name).
			Fix("export a SavedModel, with the file as an asset"))
	}
	if info, err := fs.Stat(c.Files, name); err == nil {
		limit.CheckSize(c.Context, name, info.Size())
	}
	data, err := fs.ReadFile(c.Files, name)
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

func fillTableFromFile(c *Call) {
	c.fillTable(c.vocabulary(c.table().key.DType(), c.table().value.DType()))
}

// Vocabulary returns the entries that an InitializeTableFromTextFileV2 reads from the asset with this name.
func Vocabulary(op *ir.Op, assets fs.FS, name *tensor.Tensor, key, value tensor.DType) (keys, values *tensor.Tensor) {
	return (&Call{Op: op, Inputs: []Value{nil, name}, Files: assets}).vocabulary(key, value)
}

func (c *Call) vocabulary(key, value tensor.DType) (keys, values *tensor.Tensor) {
	size := c.Op.Int("vocab_size")
	var lines []string
	for line := range strings.Lines(string(c.ReadFile(c.In(1)))) {
		if len(lines) == size {
			break
		}
		// TensorFlow drops carriage returns wherever they are.
		lines = append(lines, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\r", ""))
		diag.Require(lines[len(lines)-1] != "", "line %d of %v is empty", len(lines), c.In(1))
	}
	diag.Require(size < 0 || len(lines) == size, "%v has %d lines, where %d are expected", c.In(1), len(lines), size)
	return c.column(lines, c.Op.Int("key_index"), key), c.column(lines, c.Op.Int("value_index"), value)
}

func (c *Call) column(lines []string, index int, dtype tensor.DType) *tensor.Tensor {
	fields, delimiter, offset := make([]string, len(lines)), c.Op.Str("delimiter"), c.Op.Int("offset")
	for i, line := range lines {
		switch index {
		case lineNumber:
			fields[i] = strconv.Itoa(i)
		case wholeLine:
			fields[i] = line
		default:
			columns := strings.Split(line, delimiter)
			diag.Require(index >= 0 && index < len(columns), "line %d of %v has no column %d", i+1, c.In(1), index)
			fields[i] = columns[index]
		}
	}
	if dtype == tensor.String {
		return dense.Vector(fields...)
	}
	if dtype == tensor.Float32 || dtype == tensor.Float64 {
		return parseColumn(fields, dtype, func(field string) (float64, error) { return strconv.ParseFloat(field, 8*dtype.Size()) })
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
