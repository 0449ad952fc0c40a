package floats

import (
	"math"
	"slices"
	"testing"
)

func TestGreatestValues(t *testing.T) {
	for name, want := range map[string]float64{
		"f4E2M1FN": 6, "f6E2M3FN": 7.5, "f6E3M2FN": 28, "f8E3M4": 15.5, "f8E4M3": 240,
		"f8E4M3FN": 448, "f8E4M3FNUZ": 240,
		"f8E4M3B11FNUZ": 30, "f8E5M2": 57344, "f8E5M2FNUZ": 57344, "f8E8M0FNU": 0x1p127,
	} {
		notFinite := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
		finite := slices.DeleteFunc(slices.Clone(Named(name).Values), notFinite)
		if got := slices.Max(finite); got != want {
			t.Errorf("%s reaches %v, want %v", name, got, want)
		}
	}
}

func TestValuesKeepTheirCodesAndTiesGoToEven(t *testing.T) {
	for name, l := range layouts {
		f := Named(name)
		for code, value := range f.Values {
			if got := f.Code(value); int(got) != code && !math.IsNaN(value) {
				t.Errorf("%s codes %v as %d, want %d", name, value, got, code)
			}
			if code+1 < len(f.Limits) && l.mantissa > 0 {
				if got := f.Code((value + f.Values[code+1]) / 2); int(got) != code+code%2 {
					t.Errorf("%s rounds the tie above code %d to %d", name, code, got)
				}
			}
		}
	}
}

func TestOverflow(t *testing.T) {
	lowest := map[string]float64{
		"f8E5M2":     math.Inf(-1),
		"f8E4M3FN":   math.NaN(),
		"f8E4M3FNUZ": math.NaN(),
		"f4E2M1FN":   -6,
	}
	for name, want := range lowest {
		if got := Named(name).Values[Named(name).Code(-1e9)]; got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
			t.Errorf("%s makes %v of -1e9, want %v", name, got, want)
		}
	}
}
