package inputs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// ReadLabels reads a file with one label on each line.
func ReadLabels(path string) (labels []string, err error) {
	defer diag.Catch(&err)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Errorf("cannot read the labels: %w", err)
	}
	for line := range strings.Lines(strings.TrimRight(string(files.Text(data)), " \t\r\n")) {
		labels = append(labels, strings.TrimSpace(line))
	}
	diag.Require(len(labels) > 0, "%s has no labels", path)
	return labels, nil
}

// WriteTop writes the best classes of each row of the outputs that hold scores. With labels, those are the
// outputs that have a score for each label.
func WriteTop(w io.Writer, outputs []Input, results Named, count int, labels []string) error {
	var text strings.Builder
	var passed []string
	for _, output := range outputs {
		scores := results[output.Name]
		classes := scores.Dim(scores.Rank() - 1)
		isScores := ir.TypeOf(scores).IsFloat() || output.Scale != 0 || scores.DType() == tensor.Uint8
		if !isScores || scores.Len() == 0 || classes == 0 || labels != nil && classes != len(labels) {
			passed = append(passed, fmt.Sprintf("%s is %v%v", output.Name, scores.DType(), scores.Shape()))
			continue
		}
		for i, row := range slices.Collect(slices.Chunk(dense.Numbers[float64](scores), classes)) {
			fmt.Fprintf(&text, "%s[%d]:\n", output.Name, i)
			order := dense.Iota(classes)
			slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(row[b], row[a]) })
			for _, class := range order[:min(count, classes)] {
				fmt.Fprintf(&text,
					"  %-10.4g %d", (row[class]-float64(output.ZeroPoint))*float64(cmp.Or(output.Scale, 1)), class)
				if labels != nil {
					text.WriteString(" " + labels[class])
				}
				text.WriteByte('\n')
			}
		}
	}
	switch {
	case text.Len() == 0 && labels != nil:
		return diag.Errorf("there are %d labels, but no output has that many scores: %s",
			len(labels), strings.Join(passed, ", ")).
			Fix("give one line for each class, a background class too if the model has one")
	case text.Len() == 0:
		return diag.Errorf("no output holds scores: %s", strings.Join(passed, ", "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
