package text

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Between numbers and their text.
var numeralKernels = host.Table{
	host.Bind(toNumbers, tf.StringToNumber),
	host.Bind(asString, tf.AsString),
	host.Bind(formatTemplate, tf.StringFormat),
}

// ParseAll returns the vector that texts spell.
func ParseAll(c *host.Call, texts []string, dtype tensor.DType) *tensor.Tensor {
	diag.Require(dtype != 0, "text can only be parsed into numbers or strings")
	switch elem := ir.ElemOf(dtype); {
	case elem == ir.String:
		return dense.Vector(texts...)
	case elem.IsUnsigned():
		parse := func(text string) (uint64, error) { return strconv.ParseUint(text, 10, elem.Width()) }
		return parseEach(c, texts, dtype, parse)
	case elem.IsInteger():
		parse := func(text string) (int64, error) { return strconv.ParseInt(text, 10, elem.Width()) }
		return parseEach(c, texts, dtype, parse)
	}
	return parseEach(c, texts, dtype, func(text string) (float64, error) {
		value, err := strconv.ParseFloat(text, 8*dtype.Size())
		if errors.Is(err, strconv.ErrRange) {
			return value, nil // It is infinite.
		}
		return value, err
	})
}

func parseEach[T dense.Number](
	c *host.Call, texts []string, dtype tensor.DType, parse func(string) (T, error),
) *tensor.Tensor {
	values := make([]T, len(texts))
	for i, text := range texts {
		c.CheckCancelled()
		value, err := parse(strings.Trim(text, asciiSpace))
		if err != nil {
			diag.Throwf("%.100q is not a number of type %v", text, dtype)
		}
		values[i] = value
	}
	return dense.FromNumbers(dtype, values, len(values))
}

// spell returns the text of each element. Integers take a format of fmt's, and floats a function.
func spell(c *host.Call, t *tensor.Tensor, integerFormat string, float func(float64) string) []string {
	switch elem := ir.ElemOf(t.DType()); {
	case elem == ir.String:
		return spellEach(c, dense.Values[string](t), func(text string) string { return text })
	case elem == ir.I1:
		return spellEach(c, dense.Values[bool](t), strconv.FormatBool)
	case elem.IsUnsigned():
		return spellEach(c, dense.Numbers[uint64](t), func(x uint64) string { return fmt.Sprintf(integerFormat, x) })
	case elem.IsInteger():
		return spellEach(c, dense.Numbers[int64](t), func(x int64) string { return fmt.Sprintf(integerFormat, x) })
	case elem.IsFloat():
		return spellEach(c, dense.Numbers[float64](t), float)
	}
	pair := func(z complex128) string { return "(" + float(real(z)) + "," + float(imag(z)) + ")" }
	return spellEach(c, dense.Complexes(t), pair)
}

func spellEach[T any](c *host.Call, values []T, spell func(T) string) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = spell(value)
		c.Charge(int64(len(texts[i])))
	}
	return texts
}

// notFinite returns C's name for a value that has no digits, or else "".
func notFinite(x float64) string {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(x), "+"))
	}
	return ""
}

func asString(c *host.Call) {
	fill, width, precision, verb := tf.Choice(c.Op, "fill", "", " ", "+", "-", "0", "#"), "", c.Op.Int("precision"), "f"
	if stated := c.Op.Int("width"); stated > 0 {
		width = strconv.Itoa(stated)
	}
	if precision < 0 {
		precision = 6
	}
	if c.Op.Bool("scientific") {
		verb = "e"
	} else if c.Op.Bool("shortest") {
		verb = "g"
	}
	wordFormat := "%" + strings.Trim(fill, "0") + width + "s"
	texts := spell(c, c.In(0), "%"+fill+width+"d", func(x float64) string {
		if name := notFinite(x); name != "" {
			return fmt.Sprintf(wordFormat, name)
		}
		return fmt.Sprintf("%"+fill+width+".*"+verb, precision, x)
	})
	if c.In(0).DType() == tensor.String {
		texts = spellEach(c, texts, func(text string) string { return fmt.Sprintf(wordFormat, text) })
	}
	c.Return(dense.Of(texts, c.In(0).Shape()...))
}

func formatTemplate(c *host.Call) {
	parts := strings.Split(c.Op.Str("template"), c.Op.Str("placeholder"))
	placeholders := len(parts) - 1
	if placeholders != len(c.Inputs) {
		diag.Throwf("the template has %d placeholders for %d tensors", placeholders, len(c.Inputs))
	}
	for i := range c.Inputs {
		t := c.In(i)
		if t.DType() == tensor.Bool {
			t = dense.FromNumbers(tensor.Uint8, t.Bytes(), t.Shape()...)
		}
		texts := spell(c, t, "%d", func(x float64) string { return faithful(x, t.DType()) })
		if t.DType() == tensor.String && t.Rank() > 0 {
			texts = spellEach(c, texts, strconv.QuoteToASCII)
		}
		parts[i] += summary(texts, t.Shape(), 1, c.Op.Int("summarize"))
	}
	c.Return(tensor.Scalar(strings.Join(parts, "")))
}

// faithful prints a float with few digits if they read back as the same value, and otherwise with all.
func faithful(x float64, dtype tensor.DType) string {
	few, all, bits := 6, 9, 32
	if dtype == tensor.Float64 {
		few, all, bits = 15, 17, 64
	}
	if name := notFinite(x); name != "" {
		return name
	}
	if back, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', few, 64), bits); back == x {
		all = few
	}
	return strconv.FormatFloat(x, 'g', all, 64)
}

// summary lays elements out as NumPy does, keeping so many at each end of every axis if that is not negative.
func summary(texts []string, shape []int, depth, ends int) string {
	if len(shape) == 0 {
		return texts[0]
	} else if len(texts) == 0 {
		return "[]"
	}
	var items []string
	for i, size := 0, len(texts)/shape[0]; i < shape[0]; i++ {
		if ends < 0 || i < ends || i >= shape[0]-ends {
			items = append(items, summary(texts[i*size:][:size], shape[1:], depth+1, ends))
		} else if i == ends {
			items = append(items, "...")
		}
	}
	gap := " "
	if len(shape) > 1 {
		gap = strings.Repeat("\n", len(shape)-1) + strings.Repeat(" ", depth)
	}
	return "[" + strings.Join(items, gap) + "]"
}

func toNumbers(c *host.Call) {
	numbers := ParseAll(c, c.Texts(0), c.DType(0))
	c.Return(dense.Reshape(numbers, c.In(0).Shape()...))
}
