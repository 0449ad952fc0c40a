package tensor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	maxNPYHeader = 1 << 20
	// Zero-width strings take no room in a file, so its size does not bound their number.
	maxEmptyStrings = 1 << 24
)

// npyCodes are NumPy's names for the types. It has none for bfloat16, which it saves as two raw bytes.
var npyCodes = [...]string{
	Bool: "b1", Int8: "i1", Int16: "i2", Int32: "i4", Int64: "i8", Uint8: "u1", Uint16: "u2", Uint32: "u4", Uint64: "u8",
	Float16: "f2", BFloat16: "V2", Float32: "f4", Float64: "f8", Complex64: "c8", Complex128: "c16",
}

var (
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]+)['"]`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*True`)
	npyShape   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// npyLayout is what a file's header says of its elements.
type npyLayout struct {
	dtype                       DType
	shape                       Shape
	itemSize                    int
	unicode, bigEndian, fortran bool
}

// ReadNPY reads one array as numpy.save writes it, in either byte order and in C or Fortran order. Byte
// strings and Unicode strings both give a String tensor, the latter in UTF-8.
func ReadNPY(r io.Reader) (*Tensor, error) {
	text, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	layout, err := parseNPYHeader(text)
	if err != nil {
		return nil, err
	}
	count, err := layout.shape.elements()
	if err != nil {
		return nil, err
	}
	if count > math.MaxInt/max(layout.itemSize, 1) || layout.itemSize == 0 && count > maxEmptyStrings {
		return nil, fmt.Errorf("an array of shape %v is too large", layout.shape)
	}
	// The buffer grows with what arrives, so that a false header cannot claim much memory.
	data, err := io.ReadAll(io.LimitReader(r, int64(count*layout.itemSize)))
	if err != nil {
		return nil, fmt.Errorf("reading the array: %w", err)
	}
	if len(data) < count*layout.itemSize {
		return nil, fmt.Errorf("the array is cut short: %v%v needs %d bytes, but %d follow", layout.dtype, layout.shape, count*layout.itemSize, len(data))
	}
	return layout.decode(data, count)
}

func readNPYHeader(r io.Reader) (string, error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || !bytes.HasPrefix(start[:], []byte(npyMagic)) {
		return "", errors.New("not a NumPy array: it does not start as numpy.save's files do")
	}
	var length [4]byte
	width := 4
	if start[len(npyMagic)] == 1 {
		width = 2
	}
	_, err := io.ReadFull(r, length[:width])
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxNPYHeader {
		return "", fmt.Errorf("the array's header claims %d bytes, more than the limit of %d", size, maxNPYHeader)
	}
	text := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(r, text)
	}
	if err != nil {
		return "", fmt.Errorf("the array's header is cut short: %w", err)
	}
	return string(text), nil
}

func parseNPYHeader(text string) (npyLayout, error) {
	descr, shape := npyDescr.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || shape == nil {
		return npyLayout{}, fmt.Errorf("expected an array of plain numbers or strings, found %.200s", strings.TrimSpace(text))
	}
	layout := npyLayout{bigEndian: descr[1] == ">", fortran: npyFortran.MatchString(text)}
	for field := range strings.FieldsSeq(strings.NewReplacer(",", " ", "L", "").Replace(shape[1])) {
		size, err := strconv.Atoi(field)
		if err != nil {
			return layout, fmt.Errorf("the array's shape (%.200s) is not a list of sizes", shape[1])
		}
		layout.shape = append(layout.shape, size)
	}
	code := descr[2]
	width, widthErr := strconv.ParseUint(code[1:], 10, 28)
	switch known := slices.Index(npyCodes[:], code); {
	case known > 0:
		layout.dtype, layout.itemSize = DType(known), DType(known).Size()
	case code[0] == 'S' && widthErr == nil:
		layout.dtype, layout.itemSize = String, int(width)
	case code[0] == 'U' && widthErr == nil:
		layout.dtype, layout.itemSize, layout.unicode = String, 4*int(width), true
	case code[0] == 'O':
		return layout, errors.New("the array holds pickled Python objects: save array.astype(bytes) for strings, or array.astype('float32') for numbers")
	default:
		return layout, fmt.Errorf("the array's dtype %.40q is not one that a tensor can hold", code)
	}
	return layout, nil
}

func (l npyLayout) decode(data []byte, count int) (*Tensor, error) {
	if word := l.wordSize(); l.bigEndian && word > 1 {
		for value := range slices.Chunk(data, word) {
			slices.Reverse(value)
		}
	}
	if l.fortran {
		data = l.rowMajor(data, count)
	}
	if l.dtype != String {
		return FromBytes(l.dtype, data, l.shape...)
	}
	values := make([]string, count)
	for i := range values {
		item := data[i*l.itemSize:][:l.itemSize]
		if l.unicode {
			var runes []rune
			for code := range slices.Chunk(item, 4) {
				runes = append(runes, rune(binary.LittleEndian.Uint32(code)))
			}
			item = []byte(string(runes))
		}
		values[i] = string(bytes.TrimRight(item, "\x00"))
	}
	return New(values, l.shape...)
}

// wordSize returns the length of the runs of bytes that byte order applies to.
func (l npyLayout) wordSize() int {
	switch {
	case l.unicode:
		return 4
	case l.dtype == Complex64 || l.dtype == Complex128:
		return l.itemSize / 2
	}
	return l.dtype.Size()
}

func (l npyLayout) rowMajor(columnMajor []byte, count int) []byte {
	data := make([]byte, len(columnMajor))
	for from := range count {
		to, rest := 0, from
		for _, size := range l.shape {
			to, rest = to*size+rest%size, rest/size
		}
		copy(data[to*l.itemSize:], columnMajor[from*l.itemSize:][:l.itemSize])
	}
	return data
}

// WriteNPY writes a tensor for numpy.load. Strings become byte strings, whose zero bytes at the end
// NumPy does not keep.
func WriteNPY(w io.Writer, t *Tensor) error {
	if t == nil || !t.dtype.valid() {
		return errors.New("there is no tensor to write")
	}
	descr, data := t.npyElements()
	var sizes strings.Builder
	for _, size := range t.shape {
		fmt.Fprintf(&sizes, "%d,", size)
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, sizes.String())
	const before = len(npyMagic) + 4
	text += strings.Repeat(" ", npyAlignment-1-(before+len(text))%npyAlignment) + "\n"
	if len(text) > math.MaxUint16 {
		return fmt.Errorf("NumPy cannot hold an array of rank %d", t.Rank())
	}
	header := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text)))
	if _, err := w.Write(append(header, text...)); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

func (t *Tensor) npyElements() (descr string, data []byte) {
	if t.dtype != String {
		return "<" + npyCodes[t.dtype], t.data
	}
	width := 1
	for _, value := range t.strings {
		width = max(width, len(value))
	}
	data = make([]byte, width*t.count)
	for i, value := range t.strings {
		copy(data[i*width:], value)
	}
	return "|S" + strconv.Itoa(width), data
}
