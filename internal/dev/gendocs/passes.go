package gendocs

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

const passesPreface = `# Passes

~~~sh
lathe opt model.mlir --passes inline,infer-shapes,cse
lathe opt model.mlir --passes simplify,cse --print-after-all --timing
~~~

~lathe opt~ reads MLIR text, runs passes in the order given, verifies the module after each, and prints it.
~--print-after-all~ also prints it to standard error after each pass that changed it, and ~--timing~ prints each pass's
time there. ~lathe convert --disable-pass NAME~ leaves out a pass that is optional.

A pass that TensorFlow's ~tf-opt~ also has answers to that name too. It does the same job, and does not always choose
the same ops. Where TensorFlow 2.19's ~tf.mlir.experimental.run_pass_pipeline~ can run its own pass on the example,
a test checks that both outputs give the same results, and the example says whether they hold the same ops.

| Pass | Also named | Optional |
|---|---|---|
`

// Passes returns docs/passes.md, given the text of an example for each pass that has one, and what
// TensorFlow's passes make of those. It throws if a pass fails on its example.
func Passes(ctx context.Context, examples, tensorFlows map[string]string) string {
	var index, sections strings.Builder
	for _, pass := range pipeline.Passes() {
		names := strings.Join(pass.Aliases, "`, `")
		if names != "" {
			names = "`" + names + "`"
		}
		fmt.Fprintf(&index,
			"| [%s](#%[1]s) | %s | %s |\n", pass.Name, names, map[bool]string{true: "yes"}[pass.Optional])
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n", pass.Name, pass.Doc)
		example, ok := examples[pass.Name]
		if !ok {
			continue
		}
		fmt.Fprintf(&sections, "\n```mlir\n// Before\n%s\n// After\n%s```\n",
			excerpt(applied(ctx, example)), excerpt(applied(ctx, example, pass)))
		for _, name := range append([]string{pass.Name}, pass.Aliases...) {
			if theirs, ok := tensorFlows[name]; ok && examples[name] == "" || ok && name == pass.Name {
				verdict := "other ops"
				if sameOps(applied(ctx, example, pass), applied(ctx, theirs)) {
					verdict = "the same ops"
				}
				fmt.Fprintf(&sections, "\nTensorFlow's `%s` gives %s.\n", name, verdict)
			}
		}
	}
	return generated + strings.ReplaceAll(passesPreface, "~", "`") + index.String() + sections.String()
}

func applied(ctx context.Context, text string, passes ...*ir.Pass) ir.Module {
	m, env := diag.Must(mlirtext.Read("example", []byte(text))), fold.NewEnv(ctx)
	if env.VerifyEach = true; len(passes) > 0 {
		if err := env.Run(m, passes...); err != nil {
			diag.Throw(fmt.Errorf("%s: %w", passes[0].Name, err))
		}
	}
	return m
}

var (
	location   = regexp.MustCompile(`(?m) loc\(.*\)$`)
	bareModule = regexp.MustCompile(`(?s)^module \{\n(.*)\}\n$`)
	indent     = regexp.MustCompile(`(?m)^  `)
)

// excerpt returns a module's text without what every example would repeat.
func excerpt(m ir.Module) string {
	var text strings.Builder
	if err := mlirtext.Print(&text, m); err != nil {
		diag.Throw(err)
	}
	plain := location.ReplaceAllString(text.String(), "")
	if inner := bareModule.FindStringSubmatch(plain); inner != nil {
		return indent.ReplaceAllString(inner[1], "")
	}
	return plain
}

// sameOps compares the kinds, the numbers of operands and the result types of all ops but constants, in any order.
func sameOps(a, b ir.Module) bool {
	surplus := map[string]int{}
	for sign, m := range map[int]ir.Module{1: a, -1: b} {
		for op := range m.Walk() {
			name := strings.Replace(op.Name(), "mhlo.", "stablehlo.", 1)
			key := fmt.Sprint(name, len(op.Operands()), ir.Types(op.Results()))
			if surplus[key] += sign; op.Has(ir.ConstantLike) || surplus[key] == 0 {
				delete(surplus, key)
			}
		}
	}
	return len(surplus) == 0
}
