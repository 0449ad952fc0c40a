package text

import (
	"encoding/base64"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var stringKernels = host.Table{
	host.Bind(func(c *host.Call) {
		inCharacters := countsCharacters(c)
		mapStrings(c, func(text string) int32 {
			if inCharacters {
				return int32(countCharacters(text))
			}
			return int32(len(text))
		})
	}, tf.StringLength),
	host.Bind(changeCase(cases.Lower, unicode.ToLower), tf.StringLower),
	host.Bind(changeCase(cases.Upper, unicode.ToUpper), tf.StringUpper),
	host.Bind(func(c *host.Call) { mapStrings(c, stripSpace) }, tf.StringStrip),
	host.Bind(substring, tf.Substr),
	host.Bind(encodeBase64, tf.EncodeBase64),
	host.Bind(func(c *host.Call) {
		mapStrings(c, func(text string) string {
			return string(diag.Must(base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))))
		})
	}, tf.DecodeBase64),
}

const asciiSpace = " \t\n\v\f\r"

// mapStrings gives what f makes of each string of the first operand.
func mapStrings[T tensor.Element](c *host.Call, f func(string) T) {
	results := make([]T, c.In(0).Len())
	for i, text := range c.Texts(0) {
		c.CheckCancelled()
		results[i] = f(text)
		if made, ok := any(&results[i]).(*string); ok {
			c.Charge(int64(len(*made)))
		}
	}
	c.Return(dense.Of(results, c.In(0).Shape()...))
}

func countsCharacters(c *host.Call) bool {
	return tf.Choice(c.Op, "unit", "BYTE", "UTF8_CHAR") == "UTF8_CHAR"
}

func countCharacters(text string) (count int) {
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			count++
		}
	}
	return count
}

// characterStarts returns the offset of each character, and then the length.
func characterStarts(text string) []int {
	var starts []int
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			starts = append(starts, i)
		}
	}
	return append(starts, len(text))
}

func changeCase(unicodeCaser func(language.Tag, ...cases.Option) cases.Caser, ascii func(rune) rune) host.Kernel {
	return func(c *host.Call) {
		if tf.Choice(c.Op, "encoding", "", "utf-8") != "" {
			mapStrings(c, unicodeCaser(language.Und).String)
			return
		}
		mapStrings(c, func(text string) string {
			changed := []byte(text)
			for i, b := range changed {
				if b < utf8.RuneSelf {
					changed[i] = byte(ascii(rune(b)))
				}
			}
			return string(changed)
		})
	}
}

func substring(c *host.Call) {
	shape := ir.Broadcast(c.In(0).Shape(), ir.SameShape(c.In(1).Shape(), c.In(2).Shape()))
	texts, inCharacters := dense.Values[string](c.BroadcastTo(c.In(0), shape)), countsCharacters(c)
	starts, lengths := dense.Ints(c.BroadcastTo(c.In(1), shape)), dense.Ints(c.BroadcastTo(c.In(2), shape))
	for i, text := range texts {
		c.CheckCancelled()
		size, offset := len(text), func(unit int) int { return unit }
		if inCharacters {
			c.CheckCount(len(text), "characters")
			offsets := characterStarts(text)
			size, offset = len(offsets)-1, func(unit int) int { return offsets[unit] }
		}
		start, end := starts[i], size
		diag.Require(start >= -size && start <= size, "position %d lies outside a string of length %d", start, size)
		if start < 0 {
			start += size
		}
		if lengths[i] >= 0 {
			end = start + min(lengths[i], size-start)
		}
		texts[i] = text[offset(start):offset(end)]
	}
	c.Return(dense.Of(texts, shape...))
}

func encodeBase64(c *host.Call) {
	encoding := base64.RawURLEncoding
	if c.Op.Bool("pad") {
		encoding = base64.URLEncoding
	}
	mapStrings(c, func(text string) string { return encoding.EncodeToString([]byte(text)) })
}

func stripSpace(text string) string { return strings.Trim(text, asciiSpace) }
