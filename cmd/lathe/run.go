package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
	"github.com/tensorlathe/lathe/tensor"
)

const defaultTop = 5

func runCommand() *cobra.Command {
	var flags callFlags
	var output, labelFile string
	repeat, top := 1, 0
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run one signature of a model",
		Example: `  lathe run saved_model --inputs images.npz
  lathe run saved_model --signature encode --inputs text.npz -o codes.npz
  lathe run model.tflite --input image=photo.jpg --pixels -1,1 --top 5 --labels labels.txt
  lathe run frozen.pb --feed image --fetch logits --inputs images.npz`,
		Args: func(command *cobra.Command, args []string) error {
			if extension := filepath.Ext(output); extension != "" && !strings.EqualFold(extension, ".npz") {
				return fmt.Errorf("the results are written as .npz, so their file cannot end in %s", extension)
			}
			return oneModel(command, args)
		},
		RunE: action(func(command *cobra.Command, path string) error {
			sources{models: []string{path}, inputs: append(flags.inputs.paths(), labelFile)}.protect(output)
			model, err := flags.load(command.Context(), path)
			if err != nil {
				return err
			}
			defer model.Close()
			signature := diag.Must(model.Signature(""))
			go signature.Outputs() // This prepares the signature, while the inputs are read.
			given := flags.inputs.read(readerOf(command.Context(), signature))
			var labels []string
			if labelFile != "" {
				labels, top = diag.Must(inputs.ReadLabels(labelFile)), cmp.Or(top, defaultTop)
			}
			var results lathe.Tensors
			for i := 0; i < repeat && err == nil; i++ {
				results, err = model.Call(command.Context(), given)
			}
			if err != nil {
				return err
			}
			if flags.budget > 0 {
				fmt.Fprintln(command.ErrOrStderr(), "lathe:", describeMemory(model.Memory()))
			}
			if top > 0 {
				err = inputs.WriteTop(command.OutOrStdout(), described(signature.Outputs()), results, top, labels)
			}
			if output != "" && err == nil {
				err = files.ReplaceAll(files.Content{
					Path:         output,
					Write:        func(w io.Writer) error { return tensor.WriteNPZ(w, results) },
					Reproducible: true,
				})
			}
			if top > 0 || output != "" {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(results)) {
				if _, err := fmt.Fprintf(command.OutOrStdout(), "%s: %v\n", name, results[name]); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	flags.add(command)
	fileFlag(command, "output", "o", "write the results to this `FILE.npz` instead of printing them", &output, "npz")
	countFlag(command,
		"repeat", "call the signature `N` times, so that variables carry over, and keep the last results", &repeat)
	countFlag(command, "top", "print the `N` classes with the highest scores", &top)
	fileFlag(command, "labels", "", "a `FILE` with the name of each class on a line", &labelFile, "txt")
	return command
}
