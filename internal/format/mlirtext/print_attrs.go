package mlirtext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// optionalDictionary prints a prefix and the attributes that are not in except, if there are any.
func (p *printer) optionalDictionary(prefix string, attrs ir.Attrs, except ...string) {
	names := slices.DeleteFunc(attrs.Names(), func(name string) bool { return slices.Contains(except, name) })
	if len(names) > 0 {
		p.write(prefix)
		p.dictionary(attrs, names)
	}
}

func (p *printer) dictionary(attrs ir.Attrs, names []string) {
	p.write("{")
	each(p, names, func(name string) {
		p.write(nameText(name))
		if _, isUnit := attrs[name].(ir.Unit); !isUnit {
			p.write(" = ")
			p.attr(attrs[name])
		}
	})
	p.write("}")
}

func (p *printer) attr(attr any) {
	switch attr := attr.(type) {
	case ir.List:
		p.write("[")
		each(p, attr, p.attr)
		p.write("]")
	case ir.Attrs:
		p.dictionary(attr, attr.Names())
	case *ir.Constant:
		p.constant(attr)
	default:
		p.write(leafText(attr))
	}
}

func leafText(attr any) string {
	switch attr := attr.(type) {
	case bool, *ir.Type, ir.Verbatim:
		return fmt.Sprint(attr)
	case string:
		return quote(attr)
	case int:
		return strconv.Itoa(attr) + " : i64"
	case float32:
		return floatText(float64(attr), ir.F32)
	case float64:
		return floatText(attr, ir.F64)
	case ir.Number:
		if attr.Type.IsFloat() {
			return floatText(attr.Float, attr.Type)
		}
		return scalarText(uint64(attr.Int), attr.Type) + " : " + attr.Type.String()
	case []int:
		return arrayText("i64", attr)
	case []bool:
		return arrayText("i1", attr)
	case ir.Symbol:
		return "@" + nameText(string(attr))
	case ir.Shape:
		return "#" + shapeAttr + "<" + shapeText(attr) + ">"
	case ir.Enum:
		return "#" + attr.Dialect + "<" + attr.Kind + " " + attr.Value + ">"
	case ir.Record:
		return "#" + attr.Name + "<" + recordText(attr) + ">"
	case ir.Unit:
		return "unit"
	}
	diag.Throw(diag.Faultf("an attribute has the Go type %T", attr))
	return ""
}

func joined[T any](values []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
}

func arrayText[T any](elem string, values []T) string {
	if len(values) == 0 {
		return "array<" + elem + ">"
	}
	return "array<" + elem + ": " + joined(values) + ">"
}

func shapeText(shape ir.Shape) string {
	if !shape.Ranked {
		return "*"
	}
	sizes := make([]string, len(shape.Sizes))
	for i, size := range shape.Sizes {
		if sizes[i] = strconv.Itoa(size); size < 0 {
			sizes[i] = "?"
		}
	}
	return strings.Join(sizes, "x")
}

func recordText(record ir.Record) string {
	prefix := ""
	if record.Name == convolutionRecord {
		if text, ok := convolutionText(record.Fields); ok {
			return text
		}
		prefix = "raw "
	}
	var fields []string
	for _, name := range record.Fields.Names() {
		value := fmt.Sprint(record.Fields[name])
		if values, ok := record.Fields[name].([]int); ok {
			value = "[" + joined(values) + "]"
		}
		fields = append(fields, name+" = "+value)
	}
	return prefix + strings.Join(fields, ", ")
}

// nameText quotes a name unless it is a bare identifier.
func nameText(name string) string {
	needsQuotes := func(c byte) bool { return !isWordPart(c) }
	bare := name != "" && isLetter(name[0]) && !slices.ContainsFunc([]byte(name), needsQuotes)
	if bare {
		return name
	}
	return quote(name)
}

// quote differs from strconv.Quote in its escapes, which MLIR writes as two hexadecimal digits.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%02X`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}
