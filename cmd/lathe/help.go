package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

// flagGroup names the flags that serve one job, in the order in which help shows them.
type flagGroup struct {
	title string
	names []string
}

// groupFlags makes a command's help list its flags under these titles. Any that are left come last.
func groupFlags(command *cobra.Command, groups ...flagGroup) {
	command.SetUsageFunc(func(command *cobra.Command) error {
		var text strings.Builder
		fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
		section := func(title string, flags *pflag.FlagSet) {
			fmt.Fprintf(&text, "\n%s:\n%s", title, flags.FlagUsagesWrapped(helpWidth))
		}
		grouped := map[string]bool{}
		for _, group := range groups {
			flags := &pflag.FlagSet{}
			for _, name := range group.names {
				flags.AddFlag(command.Flags().Lookup(name))
				grouped[name] = true
			}
			section(group.title, flags)
		}
		section("Limits", command.InheritedFlags())
		others := &pflag.FlagSet{}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !grouped[flag.Name] {
				others.AddFlag(flag)
			}
		})
		section("Other flags", others)
		_, err := io.WriteString(command.OutOrStderr(), text.String())
		return err
	})
}
