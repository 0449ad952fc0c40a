package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/format/files"
	"github.com/tensorlathe/lathe/tensor"
)

func runCommand() *cobra.Command {
	var flags callFlags
	var output string
	repeat := 1
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run one signature of a model",
		Example: `  lathe run saved_model --inputs images.npz
  lathe run saved_model --signature encode --inputs text.npz -o codes.npz
  lathe run frozen.pb --feed image --fetch logits --inputs images.npz`,
		Args: oneModel,
		RunE: action(func(command *cobra.Command, path string) error {
			model, err := flags.load(command.Context(), path)
			if err != nil {
				return err
			}
			defer model.Close()
			inputs, err := readArrays(flags.inputs)
			var results lathe.Tensors
			for i := 0; i < repeat && err == nil; i++ {
				results, err = model.Call(command.Context(), inputs)
			}
			if err != nil {
				return err
			}
			if output != "" {
				return files.Replace(output, func(w io.Writer) error { return tensor.WriteNPZ(w, results) })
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
	countFlag(command, "repeat", "call the signature `N` times, so that variables carry over, and keep the last results", &repeat)
	return command
}
