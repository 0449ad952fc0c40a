package ir

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Key returns bytes that, within this process, are the same for equal attributes and only for those. It
// reads no large constant.
func Key(attr any) string { return string(AppendKey(make([]byte, 0, 128), attr)) }

// AppendKey appends an attribute's Key. No key is the start of another, so they can follow one another.
func AppendKey(key []byte, attr any) []byte {
	switch attr := attr.(type) {
	case Attrs:
		names := make([]string, 0, 16)
		for name := range attr {
			names = append(names, name)
		}
		slices.Sort(names)
		key = appendNumber(key, '{', len(names))
		for _, name := range names {
			key = AppendKey(appendText(key, '=', name), attr[name])
		}
		return key
	case List:
		key = appendNumber(key, '[', len(attr))
		for _, item := range attr {
			key = AppendKey(key, item)
		}
		return key
	case []int:
		key = appendNumber(key, '<', len(attr))
		for _, item := range attr {
			key = binary.AppendVarint(key, int64(item))
		}
		return key
	case Record:
		return AppendKey(appendText(key, 'r', attr.Name), attr.Fields)
	case *Constant:
		return appendText(key, 'c', attr.ID())
	case *Type:
		return appendText(key, 't', attr.key)
	case string:
		return appendText(key, 's', attr)
	case int:
		return appendNumber(key, 'i', attr)
	case float32:
		return binary.LittleEndian.AppendUint32(append(key, 'f'), math.Float32bits(attr))
	case bool:
		if attr {
			return append(key, '1')
		}
		return append(key, '0')
	}
	return appendText(key, '?', fmt.Sprintf("%T %[1]v", attr))
}

func appendNumber(key []byte, tag byte, number int) []byte {
	return binary.AppendVarint(append(key, tag), int64(number))
}

func appendText(key []byte, tag byte, text string) []byte {
	return append(appendNumber(key, tag, len(text)), text...)
}
