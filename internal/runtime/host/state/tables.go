package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var tableKernels = host.Table{
	host.Bind(tableHandle, tf.HashTableV2, tf.MutableHashTableV2, tf.MutableHashTableOfTensorsV2, tf.MutableDenseHashTableV2),
	host.Bind(func(c *host.Call) { fillTable(c, c.In(1), c.In(2)) }, tf.InitializeTableV2, tf.LookupTableImportV2),
	host.Bind(insertIntoTable, tf.LookupTableInsertV2),
	host.Bind(removeFromTable, tf.LookupTableRemoveV2),
	host.Bind(findInTable, tf.LookupTableFindV2),
	host.Bind(func(c *host.Call) { c.Return(tensor.Scalar(int64(len(entriesOf(c))))) }, tf.LookupTableSizeV2),
	host.Bind(exportTable, tf.LookupTableExportV2),
}

// table is the handle of a lookup table. Its entries are in the store.
type table struct {
	host.Resource
	key, value *ir.Type
	static     bool
	reserved   []string // The keys that mark a dense table's free slots.
}

// entries maps the bytes of each key to its value.
type entries map[string]entry

// entry is a value as a place in the tensor that brought it.
type entry struct {
	source *tensor.Tensor
	first  int
}

func tableOperand(c *host.Call) *table { return host.As[*table](c.Inputs[0], "a table") }

func tableHandle(c *host.Call) {
	t := &table{static: c.Op.Is(tf.HashTableV2)}
	t.Resource, _ = host.ResourceOf(c.Op)
	t.key, t.value = tf.TableEntry(c.Op)
	diag.Require(t.key != nil && t.key.Static() && t.value.Static(), "the table does not state the types of its keys and values")
	for i := range c.Inputs {
		t.reserved = append(t.reserved, t.keysOf(c.In(i))...)
	}
	c.Outputs[0] = t
}

// keysOf returns each key of a tensor as a string.
func (t *table) keysOf(keys *tensor.Tensor) []string {
	shape := keys.Shape()
	if keys.DType() != t.key.DType() || len(shape) < t.key.Rank() || !slices.Equal(shape[len(shape)-t.key.Rank():], t.key.Shape()) {
		diag.Throwf("the table's keys are %s, but %v%v is given", t.key.Describe(), keys.DType(), shape)
	}
	if keys.DType() == tensor.String && t.key.Rank() == 0 {
		return dense.Values[string](keys)
	}
	diag.Unsupported.Require(keys.DType() != tensor.String && t.key.Count() > 0, "lathe has no tables whose keys are %s", t.key.Describe())
	all, width := string(keys.Bytes()), t.key.Count()*keys.DType().Size()
	encoded := make([]string, len(all)/width)
	for i := range encoded {
		encoded[i] = all[i*width:][:width]
	}
	return encoded
}

func entriesOf(c *host.Call) entries {
	t := tableOperand(c)
	held, filled := c.State.Get(t.Resource).(entries)
	if t.static && !filled {
		diag.Throw(diag.Unsupported.Errorf("the table %q is not initialized", t.Name).Fix("export the model with its table initializer"))
	}
	return held
}

// editTable returns entries that the call may change, copying them the first time.
func editTable(c *host.Call) entries {
	t := tableOperand(c)
	diag.Require(!t.static, "the table %q cannot be changed", t.Name)
	if !c.State.Wrote(t.Resource) {
		own := entries{}
		maps.Copy(own, entriesOf(c))
		c.State.Set(t.Resource, own)
	}
	return entriesOf(c)
}

func fillTable(c *host.Call, keys, values *tensor.Tensor) {
	t, filled := tableOperand(c), entries{}
	if t.key.Rank() == 0 && len(t.reserved) > 0 { // A dense table saves its keys as a column.
		keys = dense.Reshape(keys, keys.Len())
	}
	t.insert(c, filled, keys, values)
	for _, key := range t.reserved {
		delete(filled, key)
	}
	c.State.Set(t.Resource, filled)
}

func (t *table) insert(c *host.Call, into entries, keys, values *tensor.Tensor) {
	encoded, width := t.keysOf(keys), t.value.Count()
	if values.DType() != t.value.DType() || values.Len() != len(encoded)*width {
		diag.Throwf("%d keys need as many values of %s, but %v%v is given", len(encoded), t.value.Describe(), values.DType(), values.Shape())
	}
	for i, key := range encoded {
		c.CheckCancelled()
		if old, twice := into[key]; twice && t.static && !host.ViewOf(old.source, old.first, t.value.Shape()).Equal(host.ViewOf(values, i*width, t.value.Shape())) {
			diag.Throwf("the table is given two values for the key %v", host.ViewOf(keys, i*t.key.Count(), t.key.Shape()))
		}
		into[key] = entry{values, i * width}
	}
}

func insertIntoTable(c *host.Call) {
	held, keys, values := editTable(c), c.In(1), c.In(2)
	tableOperand(c).insert(c, held, keys, values)
	// The new entries stand for all, so that an insertion need not visit the others.
	inserted := max(keys.Len()/tableOperand(c).key.Count(), 1)
	entryBytes := host.SlotBytes + host.StringBytes + (limit.Held(keys)+limit.Held(values))/int64(inserted)
	c.CheckHeld("the table", int64(len(held))*entryBytes)
}

func removeFromTable(c *host.Call) {
	held := editTable(c)
	for _, key := range tableOperand(c).keysOf(c.In(1)) {
		delete(held, key)
	}
}

func findInTable(c *host.Call) {
	t, held, fallback := tableOperand(c), entriesOf(c), c.In(2)
	keys, width := t.keysOf(c.In(1)), t.value.Count()
	found := c.Zeros(t.value.DType(), slices.Concat(c.In(1).Shape()[:c.In(1).Rank()-t.key.Rank()], t.value.Shape())...)
	if fallback.DType() != found.DType() || fallback.Len() != width && fallback.Len() != found.Len() {
		diag.Throwf("the default must be %s, or one of those for each key, but is %v%v", t.value.Describe(), fallback.DType(), fallback.Shape())
	}
	for i, key := range keys {
		c.CheckCancelled()
		value, ok := held[key]
		if !ok {
			value = entry{fallback, i * width % max(fallback.Len(), 1)}
		}
		dense.Copy(found, i*width, value.source, value.first, width)
	}
	c.Return(found)
}

func exportTable(c *host.Call) {
	t, held := tableOperand(c), entriesOf(c)
	order := slices.Sorted(maps.Keys(held))
	keys := dense.Vector(order...)
	if t.key.DType() != tensor.String {
		keys = diag.Must(tensor.FromBytes(t.key.DType(), []byte(strings.Join(order, "")), slices.Concat([]int{len(order)}, t.key.Shape())...))
	}
	values, width := c.Zeros(t.value.DType(), slices.Concat([]int{len(order)}, t.value.Shape())...), t.value.Count()
	for i, key := range order {
		dense.Copy(values, i*width, held[key].source, held[key].first, width)
	}
	c.Return(keys, values)
}
