package quantize

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

func TestFewValuesNearABoundHaveTheUsualMargin(t *testing.T) {
	const level, spread = 0.95, 0.03
	for _, c := range []struct {
		rows      int
		noise     float32 // Over the spread.
		saturates bool
		isRuined  bool
	}{
		{16, 0.6, false, false}, {16, 0.6, true, false}, {256, 0.6, true, true}, {16, -1, true, true},
	} {
		var want, got []float32
		for i := range 2 * c.rows {
			off := spread * float32(i/2%2*2-1)
			want, got = append(want, level+off), append(got, level+off*(1+c.noise))
		}
		sums := channels{outputRole: outputRole{calibrated: true, saturates: c.saturates}}
		for row := range c.rows { // One call each, so that only the last axis has channels.
			sums.add(dense.Of(got[2*row:][:2], 1, 2), dense.Of(want[2*row:][:2], 1, 2))
		}
		if worst := sums.worst(); worst.ratio > ruinous != c.isRuined {
			t.Errorf("%+v: the ratio is %.2f", c, worst.ratio)
		}
	}
}
