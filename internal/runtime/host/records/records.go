package records

import (
	"encoding/csv"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/text"
	"github.com/tensorlathe/lathe/tensor"
)

var recordKernels = host.Table{
	host.Bind(decodeRaw, tf.DecodeRaw, tf.DecodePaddedRaw),
	host.Bind(decodeCSV, tf.DecodeCSV),
}

func decodeRaw(c *host.Call) {
	records, dtype, length := c.Texts(0), c.DType(0), 0
	if c.Op.Is(tf.DecodePaddedRaw) {
		records, length = slices.Clone(records), c.CheckCount(c.Int(1), "bytes")
		for i, record := range records {
			c.Charge(int64(length))
			records[i] = (record + strings.Repeat("\x00", max(length-len(record), 0)))[:length]
		}
	}
	for i, record := range records {
		if i > 0 && len(record) != length {
			diag.Throwf("the strings must be of one length, but have %d and %d bytes", length, len(record))
		}
		length = len(record)
	}
	isWhole := dtype.Size() > 0 && length%dtype.Size() == 0
	diag.Require(isWhole, "%d bytes are not a whole number of elements of type %v", length, dtype)
	c.CheckHeld("the result", int64(len(records))*int64(length))
	data := []byte(strings.Join(records, ""))
	if !c.Op.Bool("little_endian") {
		for number := range slices.Chunk(data, ir.ElemOf(dtype).Real().DType().Size()) {
			slices.Reverse(number)
		}
	}
	c.Return(diag.Must(tensor.FromBytes(dtype, data, append(c.In(0).Shape(), length/dtype.Size())...)))
}

func fieldsOf(c *host.Call, line string) []string {
	delimiter := c.Op.Str("field_delim")
	diag.Require(len(delimiter) == 1, "field_delim must be one byte")
	if !c.Op.Bool("use_quote_delim") || !strings.Contains(line, `"`) {
		return strings.Split(strings.TrimRight(line, "\r\n"), delimiter)
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = rune(delimiter[0])
	return diag.Must(reader.Read())
}

func decodeCSV(c *host.Call) {
	defaults, selected, missing := c.Port("record_defaults"), c.Op.Ints("select_cols"), c.Op.Str("na_value")
	texts, sources := make([][]string, len(defaults)), make([][]int, len(defaults))
	for record, line := range c.Texts(0) {
		c.CheckCancelled()
		fields := fieldsOf(c, line)
		if len(selected) > 0 {
			fields = dense.Pick(fields, host.CheckIndices(selected, len(fields), "column"))
		}
		if len(fields) != len(defaults) {
			diag.Throwf("record %d has %d fields, where %d are expected", record, len(fields), len(defaults))
		}
		for i, field := range fields {
			// A column's values follow its default, if it has one.
			if field == "" || field == missing {
				diag.Require(defaults[i].Len() == 1, "field %d of record %d is missing, and has no default", i, record)
				sources[i] = append(sources[i], 0)
			} else {
				sources[i], texts[i] = append(sources[i], defaults[i].Len()+len(texts[i])), append(texts[i], field)
			}
		}
	}
	for i, fallback := range defaults {
		values := host.JoinRows(dense.Reshape(fallback, fallback.Len()), text.ParseAll(c, texts[i], fallback.DType()))
		c.Outputs[i] = dense.Reshape(c.TakeRows(values, sources[i]), c.In(0).Shape()...)
	}
}
