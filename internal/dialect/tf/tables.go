package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Lookup tables, which a model keeps by name as it does variables. A handle's type holds the types of a
// key and of a value.
var (
	HashTableV2        = table("HashTableV2", "A table that is filled once.", "")
	MutableHashTableV2 = table("MutableHashTableV2", "A table that calls may change.", "")

	MutableHashTableOfTensorsV2 = table("MutableHashTableOfTensorsV2", "A mutable table whose values are vectors.", "")
	MutableDenseHashTableV2     = table("MutableDenseHashTableV2",
		"A mutable table that reserves two keys, which mark free slots when it is saved.",
		"empty_key: key_dtype, deleted_key: key_dtype")

	LookupTableFindV2 = define(ir.Def{
		Name:   "LookupTableFindV2",
		Doc:    "The values of keys, or the default for those that are absent.",
		Ports:  "table_handle: resource, keys: Tin, default_value: Tout -> values: Tout",
		Traits: ir.ReadsState | ir.Host,
		Infer: func(c *ir.Inference) {
			entry := c.Op.In(0).Elem().Members()
			if keys, ranked := c.Shape(1); ranked && len(entry) == 2 && entry[0].Rank() == 0 && entry[1].Ranked() {
				c.Set(0, slices.Concat(keys, entry[1].Shape())...)
			}
		},
	})
	LookupTableSizeV2 = define(ir.Def{
		Name:   "LookupTableSizeV2",
		Doc:    "The number of entries.",
		Ports:  "table_handle: resource -> size: int64",
		Traits: ir.ReadsState | ir.Host,
		Infer:  scalars,
	})
	LookupTableExportV2 = define(ir.Def{
		Name:   "LookupTableExportV2",
		Doc:    "All the keys and their values, in no particular order.",
		Ports:  "table_handle: resource -> keys: Tkeys, values: Tvalues",
		Traits: ir.ReadsState | ir.Host,
	})

	InitializeTableV2   = update("InitializeTableV2", "keys: Tkey, values: Tval", "Fills a table.", nil)
	LookupTableImportV2 = update("LookupTableImportV2", "keys: Tin, values: Tout", "Replaces a table's entries.", nil)
	LookupTableInsertV2 = update("LookupTableInsertV2", "keys: Tin, values: Tout", "Adds or changes entries.", nil)
	LookupTableRemoveV2 = update("LookupTableRemoveV2", "keys: Tin", "Removes entries.", nil)

	InitializeTableFromTextFileV2 = update("InitializeTableFromTextFileV2", "filename: string",
		"Fills a table from one of the model's assets. "+
			"An index names a column, -1 the line's number, and -2 the whole line.",
		ir.Attrs{"vocab_size": -1, "delimiter": "\t", "offset": 0})

	RestoreV2 = define(ir.Def{
		Name:   "RestoreV2",
		Doc:    "Tensors of a checkpoint. It is carried out while a SavedModel is read, and not in a call.",
		Ports:  "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: dtypes...",
		Traits: ir.ReadsState | ir.Host,
	})
)

func table(name, doc, operands string) *ir.Def {
	defaults := ir.Attrs{"container": "", "shared_name": "", "use_node_name_sharing": false}
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  operands + " -> table_handle: resource",
		Attrs:  defaults,
		Traits: ir.Pure | ir.Host,
		Infer: func(c *ir.Inference) {
			c.Set(0)
			if key, value := TableEntry(c.Op); key != nil {
				c.SetType(0, ir.Tensor(ir.Resource(key, value)))
			}
		},
	})
}

// TableEntry returns the types of a key and of a value in the table that an op makes, or nil if its
// attributes do not give it.
func TableEntry(op *ir.Op) (key, value *ir.Type) {
	keyElem, _ := op.Attr("key_dtype").(*ir.Type)
	valueElem, _ := op.Attr("value_dtype").(*ir.Type)
	switch {
	case len(op.Operands()) > 0:
		key = op.In(0).Type()
	case keyElem != nil:
		key = ir.Tensor(keyElem)
	}
	if key == nil || valueElem == nil {
		return nil, nil
	}
	shape, _ := op.Attr("value_shape").(ir.Shape)
	return key, ir.Tensor(valueElem, shape.Sizes...)
}
