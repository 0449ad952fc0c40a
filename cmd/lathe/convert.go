package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
)

func convertCommand() *cobra.Command {
	var flags modelFlags
	var output string
	var inputs inputFlags
	var disabled, targets []string
	var budget memoryBudget
	var quantizing quantizeFlags
	var options []lathe.Option
	command := &cobra.Command{
		Use:   "convert MODEL -o OUT",
		Short: "Convert a model to TFLite or MLIR",
		Long: `Convert a model. OUT.tflite gives a TFLite file with all the signatures.
OUT.mlir gives StableHLO text, or the dialect that --to names.
The output is run beside the source, and is written only if their results agree.`,
		Example: `  lathe convert saved_model -o model.tflite
  lathe convert frozen.pb --feed image --fetch logits -o model.tflite
  lathe convert saved_model --shape image=1,224,224,3 -o model.mlir
  lathe convert saved_model --quantize int8 --calibration samples.npz -o model.tflite`,
		Args: oneModel,
		RunE: action(func(command *cobra.Command, path string) error {
			read := slices.Concat(inputs.paths(), targets, []string{quantizing.calibration})
			sources{models: []string{path}, inputs: read}.protect(output)
			options = append(append(options, flags.options()...), lathe.WithoutPasses(disabled...))
			reader := readerAt(command.Context(), path, flags.Options)
			defer quantizing.open(&inputs, reader)()
			options = slices.Concat(options, []lathe.Option{lathe.WithCheckInputs(inputs.read(reader)), lathe.WithTargets(targets...)}, quantizing.options(), budget.options())
			bar := newProgress()
			conversion, err := lathe.Convert(command.Context(), path, output, append(options, lathe.WithProgress(bar.report))...)
			if bar.clear(); err != nil {
				return err
			}
			for _, warning := range conversion.Warnings {
				fmt.Fprintln(command.ErrOrStderr(), "lathe: warning:", warning)
			}
			var summary strings.Builder
			fmt.Fprintf(&summary, "wrote %s: %d ops, %s\n", output, conversion.Ops, humanize.IBytes(uint64(conversion.Bytes)))
			for _, check := range conversion.DroppedChecks {
				fmt.Fprintf(&summary, "dropped the check %s (%s)\n", check.Node, check.Op)
			}
			describeQuality(&summary, conversion)
			describeFits(&summary, conversion)
			_, err = io.WriteString(command.OutOrStdout(), summary.String())
			return err
		}),
	}
	flags.add(command)
	flags.addShape(command)
	fileFlag(command, "output", "o", "the `FILE` to write: OUT.tflite, OUT.mlir or OUT.mlirbc", &output, "tflite", "mlir")
	_ = command.MarkFlagRequired("output")
	dialects := []string{"stablehlo", "tf", "tfl"}
	choiceFlag(command, "to", "the `DIALECT` of OUT.mlir: stablehlo, tf or tfl", dialects, func(i int) { options = append(options, lathe.WithDialect(dialects[i])) })
	command.Flags().StringArrayVar(&flags.Signatures, "signature", nil, "convert the signature with this `KEY`; repeatable (default: all for TFLite)")
	command.Flags().StringSliceVar(&disabled, "disable-pass", nil, "leave out the optional pass with this `NAME`; repeatable")
	_ = command.RegisterFlagCompletionFunc("disable-pass", completePasses)
	inputs.add(command, "the inputs on which to check the output, which are otherwise generated")
	switchFlag(command, "no-check", "do not run the source and the output to compare them", &options, lathe.WithoutCheck())
	switchFlag(command, "fuse-lstm", "write TFLite's fused op for each LSTM whose sizes are known", &options, lathe.WithFusedLSTM())
	quantizing.add(command)
	budget.add(command)
	targetsFlag(command, &targets)
	switchFlag(command, "plan-arena", "write the offsets of activations that TFLite Micro reads", &options, lathe.WithArenaPlan())
	command.MarkFlagsMutuallyExclusive("inputs", "no-check")
	command.MarkFlagsMutuallyExclusive("input", "no-check")
	return command
}
