package tfliteops

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/vocabulary"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// EmbedVocabularies is for a file that has no folder of assets beside it.
var EmbedVocabularies = &ir.Pass{
	Name: "embed-vocabularies", Aliases: []string{"tf-init-text-file-to-import"},
	Doc: "Fills the tables that are read from text files with constants instead.",
	Patterns: []ir.Pattern{{
		Name: "embed-vocabulary",
		On:   []*ir.Def{tf.InitializeTableFromTextFileV2},
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			table, name, b := op.In(0).From(tf.HashTableV2), op.In(1).Constant(), newBuilder(r.Builder)
			if table == nil || name == nil || r.Env.Files == nil {
				return false
			}
			dtype := func(attr string) tensor.DType { return ir.AttrOf[*ir.Type](table, attr).DType() }
			file := vocabulary.Read(r.Env.Context, op, r.Env.Files, name.Must())
			keys, values := file.Keys(dtype("key_dtype")), file.Values(dtype("value_dtype"))
			b.Results(tf.InitializeTableV2, op.In(0), b.Tensor(keys), b.Tensor(values))
			return r.Erase(op)
		},
	}},
}

// ConstantTables serves the tables that are filled once with constants, and whose types TFLite's lack.
var ConstantTables = &ir.Pass{
	Name: "constant-tables",
	Doc: "Drops the tables that nothing reads, and turns a lookup in a constant one into a search " +
		"for the key's position, and a gather.",
	Run: constantTables,
}

func constantTables(_ *ir.Env, m ir.Module) error {
	var names []string
	handles := map[string][]*ir.Op{}
	for op := range m.Walk() {
		if op.Is(tf.HashTableV2, tf.MutableHashTableV2, tf.MutableHashTableOfTensorsV2, tf.MutableDenseHashTableV2) {
			names, handles[variableName(op)] = append(names, variableName(op)), append(handles[variableName(op)], op)
		}
	}
	initializers := saved.Initializers(m)
	isFill := func(op *ir.Op) bool {
		fills := op.Is(tf.InitializeTableV2, tf.LookupTableImportV2)
		return fills && slices.Contains(initializers, ir.Func{Op: op.Parent()})
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		var users []*ir.Op
		for _, handle := range handles[name] {
			users = append(users, dense.Map(handle.Out(0).Uses(), func(use ir.Use) *ir.Op { return use.Op })...)
		}
		writers := slices.DeleteFunc(slices.Clone(users), func(op *ir.Op) bool {
			return op.Is(tf.LookupTableFindV2, tf.LookupTableSizeV2)
		})
		switch kind := handles[name][0].Def; {
		case !slices.ContainsFunc(users, func(op *ir.Op) bool { return !isFill(op) }): // Nothing reads it.
			for _, op := range slices.Concat(users, handles[name]) {
				op.Erase()
			}
		case len(writers) != 1:
		case kind == tf.MutableHashTableV2 && isFill(writers[0]):
			for _, handle := range handles[name] {
				handle.Def = tf.HashTableV2
			}
			fallthrough
		case kind == tf.HashTableV2 && writers[0].Is(tf.InitializeTableV2, tf.LookupTableImportV2):
			replaceTable(writers[0], users)
		}
	}
	return nil
}

func replaceTable(fill *ir.Op, users []*ir.Op) {
	keys, values := fill.In(1).Constant(), fill.In(2).Constant()
	if keys == nil || values == nil || values.Type().Rank() != 1 || keys.Type().Count() == 0 {
		return
	}
	count, byString := keys.Type().Count(), keys.Type().Elem() == ir.String
	if byString && values.Type().Elem() == ir.I64 || keys.Type().Elem() == ir.I64 && values.Type().Elem() == ir.String {
		return
	}
	// Strings keep a table, of positions.
	positions := func(b builder) *ir.Value {
		name := variableName(fill.In(0).Producer())
		return b.Op(tf.HashTableV2, ir.Attrs{"shared_name": name, "key_dtype": ir.String, "value_dtype": ir.I64})
	}
	for _, op := range users {
		b := newBuilder(ir.Before(op))
		switch {
		case op.Is(tf.LookupTableSizeV2):
			op.Out(0).ReplaceUses(b.Scalar(ir.I64, float64(count)))
		case op.Is(tf.LookupTableFindV2) && byString:
			position := b.Op(tf.LookupTableFindV2, positions(b), op.In(1), b.Scalar(ir.I64, float64(count)))
			op.Out(0).ReplaceUses(b.Gather(b.Concat(0, b.Const(values), b.ReshapeTo(op.In(2), 1)), position, 0))
		case op.Is(tf.LookupTableFindV2):
			op.Out(0).ReplaceUses(b.lookUp(keys.Ints(), b.Const(values), op.In(1), op.In(2)))
		case byString:
			numbers := dense.FromNumbers(ir.I64.DType(), dense.Iota(count), count)
			b.Results(op.Def, positions(b), op.In(1), b.Tensor(numbers))
		}
	}
	for _, op := range users {
		op.Erase()
	}
}

// lookUp searches the sorted keys by bisection.
func (b builder) lookUp(keys []int, values, wanted, fallback *ir.Value) *ir.Value {
	order := dense.Iota(len(keys))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
	sorted := b.Tensor(dense.FromNumbers(wanted.Type().DType(), dense.Pick(keys, order), len(keys)))
	below := b.Op(tf.LowerBound, b.ReshapeTo(sorted, 1, len(keys)), b.ReshapeTo(wanted, 1, -1))
	position := b.Op(tf.Reshape, b.Min(below, len(keys)-1), b.Op(tf.Shape, wanted))
	position = b.Select(b.Equal(b.Gather(sorted, position, 0), wanted), position, len(keys))
	return b.Gather(b.Concat(0, b.Gather(values, b.Int32s(order...), 0), b.ReshapeTo(fallback, 1)), position, 0)
}
