package text

import (
	"iter"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/sparse"
)

var splittingKernels = host.Table{
	host.Bind(func(c *host.Call) {
		delimiters, skipEmpty := c.Text(1), c.Op.Bool("skip_empty")
		splitEach(c, func(text string) iter.Seq[string] { return splitAtBytes(text, delimiters, skipEmpty) })
	}, tf.StringSplit),
	host.Bind(func(c *host.Call) {
		separator, most := c.Text(1), c.Op.Int("maxsplit")
		splitEach(c, func(text string) iter.Seq[string] { return splitLikePython(text, separator, most) })
	}, tf.StringSplitV2),
}

func splitEach(c *host.Call, split func(string) iter.Seq[string]) {
	var tokens []string
	splits := []int{0}
	for _, text := range dense.Values[string](c.Ranked(0, 1)) {
		c.CheckCancelled()
		for token := range split(text) {
			c.Charge(host.StringBytes + host.SparseIndexBytes)
			tokens = append(tokens, token)
		}
		splits = append(splits, len(tokens))
	}
	c.Return(sparse.FromRows(dense.Vector(tokens...), splits).Tensors()...)
}

// splitAtBytes splits at any of the delimiters or, if there are none, into single bytes.
func splitAtBytes(text, delimiters string, skipEmpty bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, start, more := 0, 0, text != ""; i <= len(text) && more; i++ {
			switch {
			case delimiters == "" && i < len(text):
				more = yield(text[i : i+1])
			case delimiters != "" && (i == len(text) || strings.IndexByte(delimiters, text[i]) >= 0):
				if i > start || !skipEmpty {
					more = yield(text[start:i])
				}
				start = i + 1
			}
		}
	}
}

// splitLikePython splits at a separator or, if that is empty, at runs of white space. It makes at most so
// many cuts, if that is positive.
func splitLikePython(text, separator string, most int) iter.Seq[string] {
	if most <= 0 {
		most = len(text)
	}
	return func(yield func(string) bool) {
		if separator != "" {
			for cuts, found := 0, true; found; cuts++ {
				token, rest := text, ""
				if found = cuts < most; found {
					token, rest, found = strings.Cut(text, separator)
				}
				if text = rest; !yield(token) {
					return
				}
			}
			return
		}
		for cuts := 0; ; cuts++ {
			text = strings.TrimLeft(text, asciiSpace)
			end := strings.IndexAny(text, asciiSpace)
			if end < 0 || cuts == most {
				end = len(text)
			}
			if text == "" || !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}
