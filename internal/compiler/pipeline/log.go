package pipeline

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Log runs passes, and tells what each did.
type Log struct {
	Text    io.Writer
	Modules bool // Print the module after each pass that changes it.
	Times   bool // End with a table of times.
}

// Run is env.Run. It prints the times of the passes that ran even if one fails.
func (l Log) Run(env *ir.Env, m ir.Module, passes ...*ir.Pass) error {
	table, last := tabwriter.NewWriter(l.Text, 0, 0, 2, ' ', 0), l.printed(m)
	if l.Times {
		fmt.Fprint(table, "pass\tms\tops left\n")
		defer table.Flush()
	}
	for _, pass := range passes {
		var took time.Duration
		// Those that it runs come first.
		env.AfterPass = func(_ *ir.Pass, _ ir.Module, time time.Duration) { took = time }
		if err := env.Run(m, pass); err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.3f\t%d\n", pass.Name, 1000*took.Seconds(), len(slices.Collect(m.Body().Walk())))
		if text := l.printed(m); !bytes.Equal(text, last) {
			fmt.Fprintf(l.Text, "// After %s:\n%s", pass.Name, text)
			last = text
		} else if l.Modules {
			fmt.Fprintf(l.Text, "// After %s: no change\n", pass.Name)
		}
	}
	return nil
}

func (l Log) printed(m ir.Module) []byte {
	var text bytes.Buffer
	if l.Modules {
		if err := mlirtext.Print(&text, m); err != nil {
			fmt.Fprintln(&text, "//", err)
		}
	}
	return text.Bytes()
}
