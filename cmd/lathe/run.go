package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/tools/inputs"
	"github.com/tensorlathe/lathe/internal/tools/results"
	"github.com/tensorlathe/lathe/internal/tools/sequence"
)

const defaultTop = 5

type runFlags struct {
	callFlags
	sequence  sequence.Options
	output    string
	asJSON    bool
	top       int
	labelFile string
}

func runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run one signature of a model",
		Example: `  lathe run saved_model --inputs images.npz
  lathe run saved_model --signature encode --inputs text.npz -o codes.npz
  lathe run saved_model --inputs customers.csv -o scores.csv
  lathe run model.tflite --input image=photo.jpg --pixels -1,1 --top 5 --labels labels.txt
  lathe run stream.tflite --input audio=talk.wav --sample-rate 16000 --step --feed-back next_state=state
  lathe run frozen.pb --feed image --fetch logits --inputs images.npz`,
		Args: func(command *cobra.Command, args []string) error {
			return cmp.Or(flags.validate(), oneModel(command, args))
		},
		RunE: action(flags.run),
	}
	flags.add(command)
	groupFlags(command,
		flagGroup{"Inputs", inputFlagNames},
		flagGroup{"Results", []string{"output", "json", "top", "labels"}},
		flagGroup{"Several calls", []string{"step", "hop", "feed-back", "repeat"}},
		flagGroup{"Choosing what to run", []string{"signature", "shape", "tags", "feed", "fetch", "channels-last"}},
	)
	return command
}

func (r *runFlags) add(command *cobra.Command) {
	r.callFlags.add(command)
	usage := "write the results to this `FILE` instead of printing them: .npz, .json, .csv or .tsv"
	fileFlag(command, "output", "o", usage, &r.output, results.Extensions...)
	command.Flags().BoolVar(&r.asJSON, "json", false, "print the results as one JSON object")
	countFlag(command, "top", "print the `N` classes with the highest scores", &r.top)
	labelsFlag(command, &r.labelFile)

	usage = "call the signature `N` times, so that variables carry over, and keep the last results"
	countFlag(command, "repeat", usage, &r.sequence.Repeat)
	usage = "take the inputs as a sequence: call the signature on one window after another, and keep all results"
	command.Flags().BoolVar(&r.sequence.Step, "step", false, usage)
	countFlag(command, "hop", "start the windows `N` values apart (default: their length)", &r.sequence.Hop)
	r.sequence.FeedBack = map[string]string{}
	usage = "make an output the next call's input, as in `OUTPUT=INPUT`; that starts as zeros unless given; repeatable"
	command.Flags().Func("feed-back", usage, func(text string) error {
		output, input, _ := strings.Cut(text, "=")
		if output == "" || input == "" || r.sequence.FeedBack[input] != "" {
			return errors.New("expected OUTPUT=INPUT, once for each input")
		}
		r.sequence.FeedBack[input] = output
		return nil
	})
}

func labelsFlag(command *cobra.Command, path *string) {
	fileFlag(command, "labels", "", "a `FILE` with the name of each class on a line", path, "txt")
}

// readLabels returns nil if no file was named.
func readLabels(path string) []string {
	if path == "" {
		return nil
	}
	return diag.Must(inputs.ReadLabels(path))
}

func (r *runFlags) validate() error {
	switch {
	case r.sequence.Hop > 0 && !r.sequence.Step:
		return errors.New("--hop needs --step")
	case r.sequence.Step && r.sequence.Repeat > 0:
		return errors.New("--step makes a call for each window, so it cannot go with --repeat")
	case r.asJSON && (r.top > 0 || r.labelFile != ""):
		return errors.New("--json prints all the scores, so it cannot go with --top or --labels")
	}
	_, err := results.FormatOf(r.output)
	return err
}

func (r *runFlags) run(command *cobra.Command, path string) error {
	sources{models: []string{path}, inputs: append(r.inputs.paths(), r.labelFile)}.protect(r.output)
	model, err := r.load(command.Context(), path)
	if err != nil {
		return err
	}
	// The model is left open, since the process ends next and frees its memory sooner than Close would.
	signature := diag.Must(model.Signature(""))
	go signature.Outputs() // This prepares the signature, while the inputs are read.
	top := results.Top{Count: cmp.Or(r.top, defaultTop), Labels: readLabels(r.labelFile)}
	top.Stated = statedLabels(model, signature)
	given := r.calls(readerOf(command.Context(), model, signature)())
	made := r.call(command.Context(), model, given)
	if r.budget > 0 {
		fmt.Fprintln(command.ErrOrStderr(), "lathe:", describeMemory(model.Memory()))
	}

	var text strings.Builder // Nothing is printed or written unless all of it can be.
	if err := r.print(&text, signature, made, top); err != nil {
		return err
	}
	if r.output != "" {
		format := diag.Must(results.FormatOf(r.output))
		write := func(w io.Writer) error { return made.Write(w, format) }
		if err := files.ReplaceAll(files.Content{Path: r.output, Write: write, Reproducible: format == "npz"}); err != nil {
			return err
		}
	}
	_, err = io.WriteString(command.OutOrStdout(), text.String())
	return err
}

func (r *runFlags) calls(reader inputs.Reader) []inputs.Batch {
	reader = r.inputs.configured(reader)
	reader.Stepping, reader.Hop = r.sequence.Step, r.sequence.Hop
	for i, input := range reader.Inputs {
		reader.Inputs[i].Optional = input.Optional || r.sequence.FeedBack[input.Name] != ""
	}
	return diag.Must(reader.Calls(r.inputs.all, r.inputs.byName))
}

// call gives each of several samples the model's first state.
func (r *runFlags) call(ctx context.Context, model *lathe.Model, given []inputs.Batch) (made results.Results) {
	signature := diag.Must(model.Signature(""))
	plan := sequence.Plan{Options: r.sequence, Inputs: described(signature.Inputs())}
	if len(plan.FeedBack) > 0 {
		plan.Outputs = described(signature.Outputs())
	}
	call := func(given lathe.Tensors) (lathe.Tensors, error) { return signature.Call(ctx, given) }
	all := dense.Map(given, func(batch inputs.Batch) lathe.Tensors {
		if batch.File != "" {
			made.Files = append(made.Files, batch.Places...)
		}
		outputs, err := plan.Run(call, batch.Inputs)
		if len(given) > 1 {
			model.Reset()
		}
		if err != nil && len(given) > 1 {
			err = diag.Errorf("the model fails on %s: %w", batch.Places[0], err)
		}
		return diag.Must(outputs, err)
	})
	if made.Outputs = all[0]; len(all) > 1 {
		made.Outputs = diag.Must(results.Stack(all, true))
	}
	return made
}

func (r *runFlags) print(w io.Writer, signature *lathe.Signature, made results.Results, top results.Top) error {
	switch {
	case r.asJSON:
		return made.Write(w, "json")
	case r.top > 0 || top.Labels != nil:
		return made.WriteTop(w, described(signature.Outputs()), top)
	case r.output != "":
		return nil
	}
	if err := made.WriteText(w); err != nil || len(top.Stated) == 0 {
		return err
	}
	// A mask has a row of scores for each pixel, which are too many to list unasked.
	classifiers := slices.DeleteFunc(described(signature.Outputs()), func(output inputs.Input) bool {
		scores, labels := made.Outputs[output.Name], top.Stated[output.Name]
		fits := labels != nil && output.Classes() == len(labels) && scores.Len() > 0
		return !fits || scores.Len() > scores.Dim(0)*len(labels)
	})
	if len(classifiers) == 0 {
		return nil
	}
	return made.WriteTop(w, classifiers, top)
}
