package mlirtext

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// maxNesting bounds regions, types and attributes within one another, and so the parser's stack.
const maxNesting = 256

// scanner reads characters. MLIR has no fixed tokens (2x3xf32 is not a name), so the parser asks for
// what it expects. Its methods skip blanks and comments first, and throw on a fault.
type scanner struct {
	file  string
	text  []byte
	pos   int
	depth int

	// The last place that was located, so that locating every op takes linear time.
	located, line, lineStart int
}

func (s *scanner) locate(pos int) diag.Location {
	if pos < s.located {
		s.located, s.line, s.lineStart = 0, 0, 0
	}
	passed := s.text[s.located:pos]
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		s.line += bytes.Count(passed, []byte{'\n'})
		s.lineStart = s.located + last + 1
	}
	s.located = pos
	return diag.Location{File: s.file, Line: s.line + 1, Column: pos - s.lineStart + 1}
}

// excerptReach is how much of a line is shown on each side of a fault. A line can hold megabytes.
const excerptReach = 80

func (s *scanner) failAt(pos int, format string, args ...any) {
	where := s.locate(pos)
	before := strings.ToValidUTF8(string(s.text[max(s.lineStart, pos-excerptReach):pos]), "?")
	after, _, _ := strings.Cut(strings.ToValidUTF8(string(s.text[pos:min(pos+excerptReach, len(s.text))]), "?"), "\n")
	line := strings.ReplaceAll(before+strings.TrimRight(after, "\r"), "\t", " ")
	caret := strings.Repeat(" ", utf8.RuneCountInString(before)) + "^"
	diag.Throw(diag.At(where, format+"\n  %s\n  %s", append(args, line, caret)...))
}

func (s *scanner) failExpecting(what string) {
	if s.peek() == 0 && s.pos == len(s.text) {
		s.failAt(s.pos, "expected %s, but the text ends", what)
	}
	s.failAt(s.pos, "expected %s", what)
}

// nested counts one more level of nesting until its result is called.
func (s *scanner) nested() (leave func()) {
	if s.depth++; s.depth > maxNesting {
		s.failAt(s.pos, "the text nests more than %d levels deep", maxNesting)
	}
	return func() { s.depth-- }
}

// here returns the position of the next character that matters.
func (s *scanner) here() int {
	for s.pos < len(s.text) {
		switch c := s.text[s.pos]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			s.pos++
		case c == '/' && s.adjacent("//"):
			s.run(func(c byte) bool { return c != '\n' && c != '\r' })
		default:
			return s.pos
		}
	}
	return s.pos
}

// peek returns the next character, or 0 at the end.
func (s *scanner) peek() byte {
	if s.here() == len(s.text) {
		return 0
	}
	return s.text[s.pos]
}

// adjacent reports whether text comes next, with no blank before it.
func (s *scanner) adjacent(text string) bool { return bytes.HasPrefix(s.text[s.pos:], []byte(text)) }

func (s *scanner) accept(punctuation string) bool {
	if s.here(); !s.adjacent(punctuation) {
		return false
	}
	s.pos += len(punctuation)
	return true
}

func (s *scanner) expect(punctuation string) {
	if !s.accept(punctuation) {
		s.failExpecting("'" + punctuation + "'")
	}
}

func (s *scanner) run(belongs func(byte) bool) string {
	start := s.pos
	for s.pos < len(s.text) && belongs(s.text[s.pos]) {
		s.pos++
	}
	return string(s.text[start:s.pos])
}

func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isHexDigit(c byte) bool  { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
func isLetter(c byte) bool    { return c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }
func isWordPart(c byte) bool  { return isLetter(c) || isDigit(c) || c == '$' || c == '.' }
func isValuePart(c byte) bool { return isWordPart(c) || c == '-' }

// word reads a bare identifier, or returns "".
func (s *scanner) word() string {
	if !isLetter(s.peek()) {
		return ""
	}
	return s.run(isWordPart)
}

func (s *scanner) keyword(word string) bool {
	start := s.here()
	if s.word() == word {
		return true
	}
	s.pos = start
	return false
}

// name reads a bare identifier or a string.
func (s *scanner) name() string {
	if s.peek() == '"' {
		return s.quoted()
	}
	word := s.word()
	if word == "" {
		s.failExpecting("a name")
	}
	return word
}

// sigiled reads a name such as %0 or ^bb0, with its first character.
func (s *scanner) sigiled(sigil string) string {
	s.expect(sigil)
	name := s.run(isValuePart)
	if name == "" {
		s.failExpecting("a name after '" + sigil + "'")
	}
	return sigil + name
}

var escapes = map[byte]byte{'"': '"', '\\': '\\', 'n': '\n', 't': '\t'}

func (s *scanner) quoted() string {
	start := s.here()
	s.expect(`"`)
	var text strings.Builder
	for {
		text.WriteString(s.run(func(c byte) bool { return c != '"' && c != '\\' && c != '\n' }))
		if s.adjacent(`"`) {
			s.pos++
			return text.String()
		}
		if !s.adjacent(`\`) || s.pos+3 > len(s.text) {
			s.failAt(start, "this string has no closing quote")
		}
		if c, ok := escapes[s.text[s.pos+1]]; ok {
			text.WriteByte(c)
			s.pos += 2
			continue
		}
		code, err := hex.DecodeString(string(s.text[s.pos+1 : s.pos+3]))
		if err != nil {
			s.failAt(s.pos, "unknown escape in a string")
		}
		text.Write(code)
		s.pos += 3
	}
}

func (s *scanner) atNumber() bool { return isDigit(s.peek()) || s.peek() == '-' }

// number reads the text of an integer, decimal or hexadecimal, or of a float.
func (s *scanner) number() string {
	start := s.here()
	s.accept("-")
	if s.adjacent("0x") {
		s.pos += 2
		s.run(isHexDigit)
		return string(s.text[start:s.pos])
	}
	if s.run(isDigit) == "" {
		s.failAt(start, "expected a number")
	}
	if s.adjacent(".") {
		s.pos++
		s.run(isDigit)
	}
	if s.adjacent("e") || s.adjacent("E") {
		s.pos++
		s.run(func(c byte) bool { return c == '+' || c == '-' })
		s.run(isDigit)
	}
	return string(s.text[start:s.pos])
}

// integer reads a decimal integer, and stops at the x of 0x3xf32.
func (s *scanner) integer() int {
	start := s.here()
	s.accept("-")
	s.run(isDigit)
	value, err := strconv.Atoi(string(s.text[start:s.pos]))
	if err != nil {
		s.failAt(start, "expected an integer of up to %d bits", strconv.IntSize)
	}
	return value
}

// list reads items with commas between them, up to and including end.
func (s *scanner) list(end string, item func()) {
	if s.accept(end) {
		return
	}
	for item(); !s.accept(end); item() {
		if !s.accept(",") {
			s.failExpecting("',' or '" + end + "'")
		}
	}
}

// skipBracketed passes over an opening bracket and everything up to its partner.
func (s *scanner) skipBracketed() {
	start := s.here()
	for depth := 0; ; {
		switch c := s.peek(); {
		case s.pos == len(s.text):
			s.failAt(start, "this bracket is never closed")
		case c == '"':
			s.quoted()
			continue
		case s.accept("->") || depth > 1 && s.accept(">="):
			continue
		case strings.IndexByte("<[({", c) >= 0:
			depth++
		case strings.IndexByte(">])}", c) >= 0:
			depth--
		}
		if s.pos++; depth == 0 {
			return
		}
	}
}

// since returns the text from start to the present position, with Unix line ends.
func (s *scanner) since(start int) string {
	return strings.TrimSpace(strings.ReplaceAll(string(s.text[start:s.pos]), "\r\n", "\n"))
}
