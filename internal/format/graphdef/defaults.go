package graphdef

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
)

// SameTensor reports whether two names, such as "x" and "x:0", are of one tensor of the graph.
func (o *Origin) SameTensor(a, b string) bool {
	first, foundFirst := o.graph.find(a)
	second, foundSecond := o.graph.find(b)
	return foundFirst && foundSecond && first == second
}

// Defaults returns the feeds of a cut that are placeholders with defaults, under their names. One whose default
// needs state, random numbers or a placeholder that is not fed must be fed, since it is computed apart from the call.
func (im *Importer) Defaults(names []string, cut Cut) saved.Optionals {
	defaults := saved.Optionals{}
	for i, feed := range cut.Feeds {
		if im.Node(feed.Tensor).GetOp() != "PlaceholderWithDefault" {
			continue
		}
		own := im.importer(im.ctx, ir.NewModule())
		feeds := slices.Delete(slices.Clone(cut.Feeds), i, i+1)
		others := Cut{Feeds: feeds, Known: cut.Known, Fetches: []string{feed.Tensor}}
		fn, err := own.Import(SignatureKey, others)
		if diag.Refusal(err) != nil || own.Module.Contains(isStateful) {
			continue
		}
		signature := saved.Signature{Key: SignatureKey, Func: fn, Outputs: names[i : i+1]}
		args := slices.Clone(fn.Body().Args())
		for arg, name := range slices.Delete(slices.Clone(names), i, i+1) {
			if len(args[arg].Uses()) > 0 {
				signature.Inputs = append(signature.Inputs, name)
			}
		}
		fn.Body().RemoveArgs(func(arg int) bool { return len(args[arg].Uses()) == 0 })
		saved.Export(signature)
		defaults[names[i]] = saved.Optional{Default: new(own.Finish())}
	}
	return defaults
}

func isStateful(op *ir.Op) bool {
	isResource := func(v *ir.Value) bool { return v.Elem().Kind() == ir.ResourceKind }
	return len(op.Results()) > 0 && !op.IsPure() || slices.ContainsFunc(op.Results(), isResource)
}
