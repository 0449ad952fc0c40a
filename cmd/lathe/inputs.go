package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/arrays"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/runtime"
)

// inputFlags say where a call's inputs are.
type inputFlags struct {
	all    string
	byName map[string]string
	pixels *arrays.Pixels
}

func (f *inputFlags) add(command *cobra.Command, purpose string) {
	fileFlag(command, "inputs", "", purpose+": a `FILE` of .npz, .npy or JSON, an image, or a folder of those", &f.all, "npz", "npy", "json", "jpg", "jpeg", "png", "bmp", "webp")
	f.byName = map[string]string{}
	command.Flags().Func("input", "one input from a file of its own, as in `NAME=photo.jpg`; repeatable", func(text string) error {
		name, path, _ := strings.Cut(text, "=")
		if name == "" || path == "" || f.byName[name] != "" {
			return errors.New("expected NAME=FILE, once for each input")
		}
		f.byName[name] = path
		return nil
	})
	command.Flags().Func("pixels", "the `RANGE` of an image's numbers, from black to white: 0,1 or -1,1 or 0,255; or torch or caffe", func(text string) (err error) {
		f.pixels, err = arrays.ParsePixels(text)
		return err
	})
}

func (f *inputFlags) given() bool { return f.all != "" || len(f.byName) > 0 }

func (f *inputFlags) paths() []string { return append(slices.Collect(maps.Values(f.byName)), f.all) }

// read returns nil if no file was named.
func (f *inputFlags) read(reader func() arrays.Reader) lathe.Tensors {
	if !f.given() {
		return nil
	}
	return diag.Must(f.scaled(reader()).Read(f.all, f.byName))
}

func (f *inputFlags) scaled(reader arrays.Reader) arrays.Reader {
	reader.Pixels = f.pixels
	return reader
}

func described(specs []lathe.Spec) (inputs []arrays.Input) {
	for _, spec := range specs {
		inputs = append(inputs, arrays.Input(spec))
	}
	return inputs
}

func readerOf(ctx context.Context, signature *lathe.Signature) func() arrays.Reader {
	return func() arrays.Reader {
		return arrays.Reader{Context: ctx, Key: signature.Key(), Inputs: described(signature.Inputs())}
	}
}

// readerAt opens a model only to learn its inputs: those of all the chosen signatures.
func readerAt(ctx context.Context, path string, options format.Options) func() arrays.Reader {
	return func() (reader arrays.Reader) {
		model := diag.Must(format.OpenPath(ctx, path, options))
		defer model.Close()
		reader.Context = ctx
		reader.Key, _ = format.ChooseKey(model.Keys(), "") // With no default, a request cannot name a signature.
		for _, signature := range saved.Signatures(model.Module) {
			for _, input := range arrays.WithOptional(arrays.InputsOf(signature), model.Optional[signature.Key]) {
				if !slices.ContainsFunc(reader.Inputs, func(known arrays.Input) bool { return known.Name == input.Name }) {
					reader.Inputs = append(reader.Inputs, input)
				}
			}
		}
		reader.Complete = func(inputs arrays.Named) arrays.Named {
			return diag.Must(runtime.Complete(ctx, model.Optional[reader.Key], inputs))
		}
		return reader
	}
}

// invent makes up inputs, and says so.
func invent(command *cobra.Command, reader arrays.Reader) lathe.Tensors {
	inputs := diag.Must(reader.Invent())
	for _, input := range reader.Inputs {
		if made := inputs[input.Name]; made != nil {
			fmt.Fprintf(command.ErrOrStderr(), "lathe: made up the input %s as %v%v\n",
				input.Name, input.DType, made.Shape())
		}
	}
	return inputs
}
