package main

import (
	"encoding/json"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/tools/inspect"
)

func inspectCommand() *cobra.Command {
	var flags modelFlags
	var asJSON bool
	layers := 10
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's signatures, variables, ops and cost, or a checkpoint's tensors",
		Example: `  lathe inspect saved_model
  lathe inspect saved_model --shape image=1,224,224,3 --json
  lathe inspect training/ckpt-7`,
		Args: oneModel,
		RunE: action(func(command *cobra.Command, path string) error {
			report, err := inspect.Open(command.Context(), files.Disk, filepath.ToSlash(path), flags.Options, layers)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command, report)
			}
			return report.WriteText(command.OutOrStdout())
		}),
	}
	flags.add(command)
	flags.addShape(command)
	countFlag(command, "top", "list the `N` costliest layers (default 10)", &layers)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func printJSON(command *cobra.Command, value any) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
