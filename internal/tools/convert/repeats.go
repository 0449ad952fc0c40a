package convert

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
)

// A signature that repeats another is left out of the work, and is a copy of that one in the output. Keras
// exports each model under two keys, and a copy would double TFLite Micro's arena, so that one is written once.
const kerasKey, defaultKey = "serve", "serving_default"

// repeat is a signature that does the same as its original.
type repeat struct{ key, original string }

func (j *job) dropRepeats(env *ir.Env) (repeats []repeat) {
	if len(saved.Signatures(j.source)) < 2 {
		return nil
	}
	m := j.source.Clone()
	err := env.Run(m, passes.RemoveDeadSymbols, passes.ControlFlowToRegions,
		passes.InlineAll, passes.RemoveForwarding)
	if diag.Refusal(err) != nil {
		return nil // The conversion will say why.
	}
	var kept []string
	originals, digests := map[string]string{}, map[string]string{}
	writesKerasOnce := j.target.builtins && j.model.Kind == format.SavedModel && !j.model.Chosen
	for _, s := range slices.Backward(saved.Signatures(m)) { // So serving_default comes before serve.
		digest := digestOf(s)
		digests[s.Key] = digest
		switch {
		case writesKerasOnce && s.Key == kerasKey && digest == digests[defaultKey]:
		case originals[digest] != "":
			repeats = append(repeats, repeat{s.Key, originals[digest]})
		default:
			originals[digest], kept = s.Key, append(kept, s.Key)
		}
	}
	format.Keep(j.source, kept...)
	return repeats
}

func digestOf(s saved.Signature) string {
	hash, numbers := sha256.New(), map[*ir.Value]int{}
	write := func(values []*ir.Value) {
		for _, v := range values {
			if numbers[v] == 0 {
				numbers[v] = len(numbers) + 1
			}
			fmt.Fprint(hash, numbers[v], v.Type())
		}
		fmt.Fprintln(hash)
	}
	fmt.Fprintf(hash, "%q%q%v", s.Inputs, s.Outputs, s.Layout())
	for op := range s.Func.Walk() {
		if op != s.Func.Op {
			fmt.Fprint(hash, op.Name(), ir.Key(op.Attrs), len(op.Regions()))
		}
		write(op.Operands())
		write(op.Results())
		for _, region := range op.Regions() {
			write(region.Args())
		}
	}
	return string(hash.Sum(nil))
}

func restoreRepeats(m ir.Module, repeats []repeat) {
	for _, r := range repeats {
		s := compare.SignatureOf(m, r.original)
		name, copied := m.Symbols().Fresh(r.key), s.Func.Clone(ir.Mapping{})
		copied.SetAttr("sym_name", name)
		s.Key, s.Func = r.key, ir.Func{Op: copied}
		m.Body().Insert(copied, nil)
		saved.Export(s)
	}
}
