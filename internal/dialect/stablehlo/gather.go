package stablehlo

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that read or write many boxes of a tensor.
var (
	Gather = define(ir.Def{
		Name:  "gather",
		Doc:   "A box of slice_sizes for each index vector, clamped to lie within the operand.",
		Ports: "operand: T, start_indices -> result: T",
		Attrs: ir.Attrs{"indices_are_sorted": false},
		Infer: ranked(inferGather),
	})
	Scatter = define(ir.Def{
		Name:    "scatter",
		Doc:     "Combines updates into the inputs, in order. Elements that fall outside are dropped.",
		Ports:   "inputs..., scatter_indices, updates... -> results...",
		Regions: 1,
		Attrs:   ir.Attrs{"indices_are_sorted": false, "unique_indices": false},
		Infer:   ranked(inferScatter),
	})
)

// Indexing is the dimension numbers of a gather or a scatter, which mirror each other. "The slices"
// are a gather's result or a scatter's updates. The comments give the specification's names.
type Indexing struct {
	Window          []int // Axes of the slices that run within a box: offset_dims, update_window_dims.
	Collapsed       []int // Axes of the operand that a box lacks: collapsed_slice_dims, inserted_window_dims.
	OperandBatching []int // operand_batching_dims, input_batching_dims.
	IndicesBatching []int // start_indices_batching_dims, scatter_indices_batching_dims.
	// IndexMap is the operand's axis for each item of an index vector: start_index_map, or
	// scatter_dims_to_operand_dims.
	IndexMap    []int
	IndexVector int // The axis of the indices that holds a vector, or their rank for scalars: index_vector_dim.
}

func (d *Indexing) gatherFields() fields {
	return fields{
		"offset_dims":                 &d.Window,
		"collapsed_slice_dims":        &d.Collapsed,
		"operand_batching_dims":       &d.OperandBatching,
		"start_indices_batching_dims": &d.IndicesBatching,
		"start_index_map":             &d.IndexMap,
		"index_vector_dim":            &d.IndexVector,
	}
}

func (d *Indexing) scatterFields() fields {
	return fields{
		"update_window_dims":            &d.Window,
		"inserted_window_dims":          &d.Collapsed,
		"input_batching_dims":           &d.OperandBatching,
		"scatter_indices_batching_dims": &d.IndicesBatching,
		"scatter_dims_to_operand_dims":  &d.IndexMap,
		"index_vector_dim":              &d.IndexVector,
	}
}

// IndexingOf returns the dimension numbers of a gather or a scatter.
func IndexingOf(op *ir.Op) (d Indexing) {
	if strings.HasSuffix(op.Name(), "gather") {
		d.gatherFields().read(op, "dimension_numbers")
	} else {
		d.scatterFields().read(op, "scatter_dimension_numbers")
	}
	return d
}

// BoxAxes returns the operand's axis for each of Window.
func (d Indexing) BoxAxes(operandRank int) []int {
	return OtherAxes(operandRank, d.Collapsed, d.OperandBatching)
}

// PositionAxes returns the axes of the indices that tell one index vector from another.
func (d Indexing) PositionAxes(indicesRank int) []int {
	if d.IndexVector == indicesRank {
		return dense.Iota(indicesRank)
	}
	return OtherAxes(indicesRank, []int{d.IndexVector})
}

// slicesShape checks the numbers, and returns the shape of the slices for boxes of these sizes.
func (d Indexing) slicesShape(operand, indices *ir.Value, box []int) []int {
	diag.Require(indices.Type().IsInteger(), "indices must be integers, not %s", indices.Elem().Describe())
	positions := dense.Pick(indices.Shape(), d.PositionAxes(indices.Rank()))
	ir.SameSize(append(indices.Shape(), 1)[d.IndexVector], len(d.IndexMap))
	OtherAxes(operand.Rank(), d.IndexMap, d.OperandBatching)
	OtherAxes(indices.Rank()+1, d.IndicesBatching, []int{d.IndexVector})
	ir.SameShape(dense.Pick(operand.Shape(), d.OperandBatching), dense.Pick(indices.Shape(), d.IndicesBatching))
	fits := len(box) == len(d.Window) && slices.IsSorted(d.Window)
	diag.Require(fits, "the window axes %v do not fit a box of rank %d", d.Window, len(box))
	shape := make([]int, len(positions)+len(box))
	for i, axis := range OtherAxes(len(shape), d.Window) {
		shape[axis] = positions[i]
	}
	for i, axis := range d.Window {
		shape[axis] = box[i]
	}
	return shape
}

func inferGather(c *ir.Inference) {
	operand, d, sizes := c.Op.In(0), IndexingOf(c.Op), c.Op.Ints("slice_sizes")
	checkBox(operand, sizes)
	for _, axis := range slices.Concat(d.Collapsed, d.OperandBatching) {
		droppable := axis < 0 || axis >= len(sizes) || sizes[axis] <= 1
		diag.Require(droppable, "axis %d is dropped from slices of sizes %v", axis, sizes)
	}
	c.Set(0, d.slicesShape(operand, c.Op.In(1), dense.Pick(sizes, d.BoxAxes(operand.Rank())))...)
}

func inferScatter(c *ir.Inference) {
	inputs, d := c.Op.Port("inputs"), IndexingOf(c.Op)
	shape, updates := commonShape(inputs), commonShape(c.Op.Port("updates"))
	OtherAxes(len(updates), d.Window)
	box, axes := dense.Pick(updates, d.Window), d.BoxAxes(len(shape))
	diag.Require(len(box) == len(axes), "updates have %d window axes, where %d are expected", len(box), len(axes))
	for i, axis := range axes {
		diag.Require(shape[axis] < 0 || box[i] <= shape[axis],
			"an update of size %d does not fit axis %d of size %d", box[i], axis, shape[axis])
	}
	ir.SameShape(updates, d.slicesShape(inputs[0], c.Op.In(len(inputs)), box))
	setCombined(c, len(inputs), shape)
}

// Gather reads a box of these sizes for each index vector.
func (b Builder) Gather(x, indices *ir.Value, d Indexing, sizes []int) *ir.Value {
	attrs := ir.Attrs{"dimension_numbers": d.gatherFields().record("gather"), "slice_sizes": array(sizes)}
	return b.Make(Gather, attrs, x, indices)
}

// Take replaces one axis of x by the axes of indices, as NumPy's take does.
func (b Builder) Take(x, indices *ir.Value, axis int) *ir.Value {
	sizes := x.Shape()
	sizes[axis] = 1
	all := dense.Iota(x.Rank() - 1 + indices.Rank())
	window := slices.Delete(all, axis, axis+indices.Rank())
	dims := Indexing{Window: window, Collapsed: []int{axis}, IndexMap: []int{axis}, IndexVector: indices.Rank()}
	return b.Gather(x, indices, dims, sizes)
}

// Scatter combines updates into x with a binary op of the old element and the update. If combine is nil
// the update replaces the element.
func (b Builder) Scatter(x, indices, updates *ir.Value, d Indexing, combine *ir.Def) *ir.Value {
	return b.Create(ir.State{
		Def: Scatter, Operands: []*ir.Value{x, indices, updates}, Regions: []*ir.Block{b.combiner(combine, x.Elem())},
		Attrs: ir.Attrs{"scatter_dimension_numbers": d.scatterFields().record("scatter")},
	}).Out(0)
}
