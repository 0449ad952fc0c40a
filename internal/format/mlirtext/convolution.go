package mlirtext

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/ir"
)

// A convolution's dimension numbers are a record that is written [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f].
const convolutionRecord = "stablehlo.conv"

var convolutionLayouts = []struct {
	before, spatial string
	letters         map[string]string
}{
	{"", "input_spatial_dimensions", map[string]string{"b": "input_batch_dimension", "f": "input_feature_dimension"}},
	{"x", "kernel_spatial_dimensions", map[string]string{
		"i": "kernel_input_feature_dimension",
		"o": "kernel_output_feature_dimension",
	}},
	{"->", "output_spatial_dimensions", map[string]string{
		"b": "output_batch_dimension",
		"f": "output_feature_dimension",
	}},
}

func (p *parser) convolution() ir.Record {
	if p.keyword("raw") {
		return p.record(convolutionRecord)
	}
	record := p.convolutionLayout()
	p.expect(">")
	return record
}

func (p *parser) convolutionLayout() ir.Record {
	fields := ir.Attrs{}
	for _, layout := range convolutionLayouts {
		p.expect(layout.before)
		start := p.here()
		p.expect("[")
		var labels []string
		p.list("]", func() {
			p.here()
			labels = append(labels, p.run(isWordPart))
		})
		axisOf := func(label string) int {
			axis := slices.Index(labels, label)
			if axis < 0 {
				p.failAt(start, "this layout has no dimension %s", label)
			}
			return axis
		}
		for _, letter := range []string{"b", "f", "i", "o"} {
			if field, ok := layout.letters[letter]; ok {
				fields[field] = axisOf(letter)
			}
		}
		spatial := []int{}
		for i := range len(labels) - len(layout.letters) {
			spatial = append(spatial, axisOf(strconv.Itoa(i)))
		}
		fields[layout.spatial] = spatial
	}
	return ir.Record{Name: convolutionRecord, Fields: fields}
}

// convolutionText reports false for numbers that are not layouts, which only the raw form can express.
func convolutionText(fields ir.Attrs) (string, bool) {
	var text strings.Builder
	for _, layout := range convolutionLayouts {
		spatial, _ := fields[layout.spatial].([]int)
		labels := make([]string, len(spatial)+len(layout.letters))
		place := func(axis int, label string) {
			if axis >= 0 && axis < len(labels) {
				labels[axis] = label
			}
		}
		for i, axis := range spatial {
			place(axis, strconv.Itoa(i))
		}
		for letter, field := range layout.letters {
			axis, _ := fields[field].(int)
			place(axis, letter)
		}
		if slices.Contains(labels, "") {
			return "", false
		}
		text.WriteString(layout.before + "[" + strings.Join(labels, ", ") + "]")
	}
	return text.String(), true
}
