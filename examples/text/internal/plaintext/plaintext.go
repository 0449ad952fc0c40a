// Package plaintext reads text as editors save it.
package plaintext

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limit is the most bytes that Read takes.
const Limit = 16 << 20

// Read takes UTF-8, or UTF-16 that starts with a byte order mark. Each line of the result ends in "\n" alone.
func Read(r io.Reader) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, Limit+1))
	if err != nil {
		return "", err
	}
	if len(data) > Limit {
		return "", fmt.Errorf("it has more than %d MiB", Limit>>20)
	}
	text := string(data)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("it is not text in UTF-8 or UTF-16")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}
