package text

import (
	"strings"
	"unicode/utf8"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/sparse"
	"github.com/tensorlathe/lathe/tensor"
)

var unicodeKernels = host.Table{
	host.Bind(decodeUnicode, tf.UnicodeDecode, tf.UnicodeDecodeWithOffsets),
	host.Bind(encodeUnicode, tf.UnicodeEncode),
}

// replacement returns what stands for a bad character under the op's policy, which may be nothing.
func replacement(c *host.Call, encoding string) func() []rune {
	if name := c.Op.Str(encoding); strings.ReplaceAll(strings.ToLower(name), "-", "") != "utf8" {
		diag.Throw(diag.Unsupported.Errorf("the encoding %q is not supported", name).Fix("use UTF-8"))
	}
	policy, substitute := tf.Choice(c.Op, "errors", "strict", "replace", "ignore"), rune(c.Op.Int("replacement_char"))
	return func() []rune {
		diag.Require(policy != "strict", "a string has a character that is not valid")
		if policy == "ignore" {
			return nil
		}
		return []rune{substitute}
	}
}

// malformedLength returns how many bytes at the start of text make one bad character: all that could have
// begun a good one.
func malformedLength(text string) int {
	length := 1
	for length < len(text) && !utf8.FullRuneInString(text[:length]) && !utf8.FullRuneInString(text[:length+1]) {
		length++
	}
	return length
}

func decodeUnicode(c *host.Call) {
	replace, controls := replacement(c, "input_encoding"), c.Op.Bool("replace_control_characters")
	var points []rune
	var offsets []int
	splits := []int{0}
	for _, text := range c.Texts(0) {
		for offset := 0; offset < len(text); {
			c.Charge(4 + 8) // A code point and its offset.
			point, size := utf8.DecodeRuneInString(text[offset:])
			switch {
			case point == utf8.RuneError && size == 1:
				points, size = append(points, replace()...), malformedLength(text[offset:])
			case controls && point < ' ':
				points = append(points, rune(c.Op.Int("replacement_char")))
			default:
				points = append(points, point)
			}
			if len(offsets) < len(points) {
				offsets = append(offsets, offset)
			}
			offset += size
		}
		splits = append(splits, len(points))
	}
	results := []*tensor.Tensor{
		host.IntVector(c.DType(0), splits),
		dense.Vector(points...),
		host.IntVector(tensor.Int64, offsets),
	}
	c.Return(results[:len(c.Outputs)]...)
}

func encodeUnicode(c *host.Call) {
	replace, points := replacement(c, "output_encoding"), dense.Values[int32](c.Ranked(0, 1))
	splits := sparse.RowSplits(c.In(1), len(points))
	texts := make([]string, len(splits)-1)
	for row := range texts {
		c.CheckCancelled()
		var valid []rune
		for _, point := range points[splits[row]:splits[row+1]] {
			if utf8.ValidRune(point) {
				valid = append(valid, point)
			} else {
				valid = append(valid, replace()...)
			}
		}
		texts[row] = string(valid)
	}
	c.Return(dense.Vector(texts...))
}
