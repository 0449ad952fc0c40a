// Package npy reads and writes the header of NumPy's .npy format, so that the elements after it can be
// read whole or a few rows at a time.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Magic starts every file.
const Magic = "\x93NUMPY"

// UsualHeader is the length of a header whose shape is not long.
const UsualHeader = 2 * alignment

// ErrTooLarge is the cause when an archive would inflate past a limit.
var ErrTooLarge = errors.New("the archive is too large")

const (
	alignment = 64
	maxHeader = 1 << 20
)

var (
	descrField   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]+)['"]`)
	fortranField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*True`)
	shapeField   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// Header describes the elements that follow it.
type Header struct {
	// ByteOrder and Code are the two parts of a type such as "<f4".
	ByteOrder, Code string
	Fortran         bool
	Shape           []int
}

// ReadHeader reads up to the first element, and no further.
func ReadHeader(r io.Reader) (Header, error) {
	text, err := readText(r)
	if err != nil {
		return Header{}, err
	}
	descr, shape := descrField.FindStringSubmatch(text), shapeField.FindStringSubmatch(text)
	if descr == nil || shape == nil {
		return Header{}, fmt.Errorf("expected an array of plain numbers or strings, found %.200s",
			strings.TrimSpace(text))
	}
	h := Header{ByteOrder: descr[1], Code: descr[2], Fortran: fortranField.MatchString(text)}
	for field := range strings.FieldsSeq(strings.NewReplacer(",", " ", "L", "").Replace(shape[1])) {
		size, err := strconv.Atoi(field)
		if err != nil {
			return h, fmt.Errorf("the array's shape (%.200s) is not a list of sizes", shape[1])
		}
		h.Shape = append(h.Shape, size)
	}
	return h, nil
}

func readText(r io.Reader) (string, error) {
	var start [len(Magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || !bytes.HasPrefix(start[:], []byte(Magic)) {
		return "", errors.New("not a NumPy array: it does not start as numpy.save's files do")
	}
	var length [4]byte
	width := 4
	if start[len(Magic)] == 1 {
		width = 2
	}
	_, err := io.ReadFull(r, length[:width])
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeader {
		return "", fmt.Errorf("the array's header claims %d bytes, more than the limit of %d", size, maxHeader)
	}
	text := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(r, text)
	}
	if err != nil {
		return "", fmt.Errorf("the array's header is cut short: %w", diag.Plain(err))
	}
	return string(text), nil
}

// Write writes the header in version 1.0 of the format.
func (h Header) Write(w io.Writer) error {
	var sizes strings.Builder
	for _, size := range h.Shape {
		fmt.Fprintf(&sizes, "%d,", size)
	}
	fortran := "False"
	if h.Fortran {
		fortran = "True"
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': %s, 'shape': (%s), }",
		h.ByteOrder, h.Code, fortran, sizes.String())
	const before = len(Magic) + 4
	text += strings.Repeat(" ", alignment-1-(before+len(text))%alignment) + "\n"
	if len(text) > math.MaxUint16 {
		return fmt.Errorf("NumPy cannot hold an array of rank %d", len(h.Shape))
	}
	_, err := w.Write(append(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(text))), text...))
	return err
}
