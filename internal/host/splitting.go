package host

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
)

func init() {
	register(func(c *Call) {
		delimiters, skipEmpty := c.text(1), c.Op.Bool("skip_empty")
		splitEach(c, func(text string) []string { return splitAtBytes(text, delimiters, skipEmpty) })
	}, tf.StringSplit)
	register(func(c *Call) {
		separator, most := c.text(1), c.Op.Int("maxsplit")
		splitEach(c, func(text string) []string { return splitLikePython(text, separator, most) })
	}, tf.StringSplitV2)
}

func splitEach(c *Call, split func(string) []string) {
	var tokens []string
	splits := []int{0}
	for _, text := range dense.Values[string](c.ranked(0, 1)) {
		tokens = append(tokens, split(text)...)
		splits = append(splits, len(tokens))
	}
	c.Return(sparseRows(dense.Vector(tokens...), splits).tensors()...)
}

// splitAtBytes splits at any of the delimiters or, if there are none, into single bytes.
func splitAtBytes(text, delimiters string, skipEmpty bool) (tokens []string) {
	for i, start := 0, 0; i <= len(text) && text != ""; i++ {
		switch {
		case delimiters == "" && i < len(text):
			tokens = append(tokens, text[i:i+1])
		case delimiters != "" && (i == len(text) || strings.IndexByte(delimiters, text[i]) >= 0):
			if i > start || !skipEmpty {
				tokens = append(tokens, text[start:i])
			}
			start = i + 1
		}
	}
	return tokens
}

// splitLikePython splits at a separator or, if that is empty, at runs of white space. It makes at most so
// many cuts, if that is positive.
func splitLikePython(text, separator string, most int) (tokens []string) {
	if most <= 0 {
		most = len(text)
	}
	if separator != "" {
		return strings.SplitN(text, separator, most+1)
	}
	for text = strings.TrimLeft(text, asciiSpace); text != ""; text = strings.TrimLeft(text, asciiSpace) {
		end := strings.IndexAny(text, asciiSpace)
		if end < 0 || len(tokens) == most {
			end = len(text)
		}
		tokens, text = append(tokens, text[:end]), text[end:]
	}
	return tokens
}
