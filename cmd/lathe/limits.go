package main

import (
	"errors"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// addLimits gives every command the flags that bound a model, and puts their values in its context.
func addLimits(root *cobra.Command) {
	var limits limit.Limits
	flags := root.PersistentFlags()
	bytesFlag(flags,
		"max-size", "refuse a model whose file or weights take more than `BYTES` (default: 16GiB)", &limits.Size)
	bytesFlag(flags, "max-memory",
		"refuse a tensor, a list, an .npz or a call's temporary values of more than `BYTES` (default: 8GiB)",
		&limits.Memory)
	flags.Func("max-ops", "refuse a model of more than `N` ops (default: 2000000)", parseCount(&limits.Ops))
	flags.Func("max-rank", "refuse a tensor of more than `N` dimensions (default: 32)", parseCount(&limits.Rank))
	flags.Func("max-nesting",
		"refuse loops and branches that lie more than `N` deep (default: 32)", parseCount(&limits.Nesting))
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		command.SetContext(limit.With(command.Context(), limits))
	}
}

func bytesFlag(flags *pflag.FlagSet, name, usage string, bytes *int64) {
	flags.Func(name, usage, func(text string) error {
		parsed, err := humanize.ParseBytes(text)
		if *bytes = int64(parsed); err != nil || parsed == 0 || parsed > math.MaxInt64 {
			return errors.New("expected a number of bytes, such as 512KiB or 2GB")
		}
		return nil
	})
}
