package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe/internal/bench"
)

func benchCommand() *cobra.Command {
	var flags callFlags
	var runs int
	var asJSON bool
	command := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time one signature of a model, after warm-up",
		Example: `  lathe bench saved_model --inputs images.npz
  lathe bench saved_model --inputs images.npz --threads 1 --runs 100 --json`,
		Args: oneModel,
		RunE: action(func(command *cobra.Command, path string) error {
			inputs, err := readArrays(flags.inputs)
			if err != nil {
				return err
			}
			result, err := bench.Measure(func() (func() error, error) {
				model, err := flags.load(command.Context(), path)
				return func() error {
					_, err := model.Call(command.Context(), inputs)
					return err
				}, err
			}, runs)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command, result)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "median %.3f ms (min %.3f, max %.3f) over %d runs on %v; %.0f ms to load and compile\n",
				result.Median, result.Min, result.Max, result.Runs, flags.device, result.Load)
			return err
		}),
	}
	flags.add(command)
	countFlag(command, "runs", "time `N` calls (default: as many as fit in two seconds)", &runs)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}
