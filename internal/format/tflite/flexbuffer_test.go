package tflite

import (
	"encoding/hex"
	"maps"
	"strings"
	"testing"
)

// The reference encoder, in Python, made this of {"a": -3, "bb": 0.5, "c": True, "d": "text", "e": 70000}.
const encodedFlexMap = "61006262006300640004746578740065000512110f0e" +
	"0700060000000100000005000000fdffffff0000003f010000002600000070110100060e6a1406192601"

func TestFlexNumbers(t *testing.T) {
	data, _ := hex.DecodeString(encodedFlexMap)
	want := map[string]float64{"a": -3, "bb": 0.5, "c": 1, "e": 70000}
	if got, err := FlexNumbers(data); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for start := 1; start <= len(data); start++ {
		if _, err := FlexNumbers(data[start:]); err == nil || strings.Contains(err.Error(), "internal error") {
			t.Errorf("without its first %d bytes: got %v", start, err)
		}
	}
}
