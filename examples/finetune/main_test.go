package main

import (
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe"
)

func TestOnlyTheTunedModelsReadSwappedDigits(t *testing.T) {
	output := t.TempDir()
	if err := run(t.Context(), "../digits", output, t.Output()); err != nil {
		t.Fatal(err)
	}
	inputs, targets, err := swappedSamples("../digits/samples.npz")
	if err != nil {
		t.Fatal(err)
	}
	for path, reads := range map[string]bool{
		"../digits/model":                     false,
		filepath.Join(output, "model"):        true,
		filepath.Join(output, "model.tflite"): true,
	} {
		model, err := lathe.Load(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		results, err := model.Call(t.Context(), inputs)
		if model.Close(); err != nil || targets["digit"].Equal(results["digit"]) != reads {
			t.Errorf("%s gives %v and the error %v", path, results["digit"], err)
		}
	}
}
