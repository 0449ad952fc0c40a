package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

const digits = "../../examples/digits/"

var goWording = regexp.MustCompile(`strconv|unmarshal|Go struct|Go value|parse error|invalid syntax|\bEOF\b|arg\(s\)|` +
	`\b(json|proto|zip|flate|image|png):|%!|internal error`)

// expectPlain runs a command, and checks its message if it fails.
func expectPlain(t *testing.T, args ...string) (failed bool) {
	t.Helper()
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(new(bytes.Buffer))
	root.SetErr(new(bytes.Buffer))
	err := root.ExecuteContext(t.Context())
	if err != nil && goWording.MatchString(message(err)) {
		t.Errorf("%q: %s", args, message(err))
	}
	return err != nil
}

func TestABadValueOfAnyFlagGetsAPlainMessage(t *testing.T) {
	for _, command := range rootCommand().Commands() {
		command.Flags().AddFlagSet(command.InheritedFlags())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			for _, value := range []string{"", "x", `a"b`, "1e999", "99999999999999999999"} {
				// No command takes three arguments, so none goes on to run.
				if !expectPlain(t, command.Name(), "--"+flag.Name+"="+value, "a", "b", "c") {
					t.Errorf("%s --%s=%s succeeds", command.Name(), flag.Name, value)
				}
			}
		})
	}
}

func TestADamagedFileGetsAPlainMessage(t *testing.T) {
	folder := t.TempDir()
	model, output := filepath.Join(folder, "model.tflite"), filepath.Join(folder, "out.tflite")
	if expectPlain(t, "convert", digits+"model", "--shape=image=1,8,8,1", "-o", model) {
		t.Fatal("the model does not convert")
	}
	run := []string{"run", model, "--pixels=0,1", "--inputs"}
	calibrate := []string{"convert", model, "-o", output, "--quantize=int8", "--calibration"}
	place := []string{"convert", model, "-o", output, "--no-check", "--targets"}
	read := func(path string) []byte { return diag.Must(os.ReadFile(path)) }
	for i, c := range []struct {
		command []string
		file    []byte
	}{
		{run, read(digits + "samples.npz")},
		{calibrate, read(digits + "samples.npz")},
		{run, read(digits + "seven.png")},
		{run, []byte(`{"instances": [[1, 2], [3, 4]]}`)},
		{place, []byte(`{"name": 3, "ops": {"ADD": {}}}`)},
		{place, []byte(`{"nam": "dsp", "ranks": [1.5]}`)},
		{place, []byte(`[{"name": "dsp"}]`)},
		{[]string{"inspect"}, read(model)},
		{[]string{"inspect"}, read(digits + "model/saved_model.pb")},
	} {
		for at := 0; at < len(c.file); at += 1 + len(c.file)/16 {
			path := filepath.Join(folder, fmt.Sprint(i, "-", at))
			try := func(content []byte) (failed bool) {
				if err := os.WriteFile(path, content, 0o666); err != nil {
					t.Fatal(err)
				}
				return expectPlain(t, append(c.command, path)...)
			}
			if !try(c.file[:at]) {
				t.Errorf("%q takes a file that is cut at byte %d", c.command, at)
			}
			flipped := slices.Clone(c.file)
			flipped[at] ^= 0x5a
			try(flipped)
		}
	}
}
