package tflite

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Blockwise and multi-axis weights have their scales and zero points in other tensors, with one of each for a
// block. They are read as the float32 numbers that they stand for, and keep their stored form to be written in.

func detailsTagOf(t table) int {
	return int(scalar[uint8](t.child(tensorQuantization), quantDetailsType, 0))
}

func isInBlocks(v *ir.Value) bool {
	return v.Producer() != nil && v.Producer().Attrs[tfl.Blocks] != nil
}

func (g *subgraphReader) inBlocks(t table) *ir.Value {
	integers, params := g.constant(t), t.child(tensorQuantization)
	details, shape := params.child(quantDetails), integers.Type().Shape()
	details.requireKnown(detailsSlots, "its quantization")
	diag.Require(integers.Type().IsInteger() && len(shape) > 0, "%s is quantized in blocks", integers.Type().Describe())
	size, axes := int(scalar[int32](details, detailsBlockSize, 0)), ints[int32](details, detailsBlockShape)
	scales := g.blockParameter(int(scalar[int32](details, detailsScales, 0)))
	form := ir.Attrs{
		"tag": detailsTagOf(t), "axis": int(scalar[int32](params, quantQuantizedDimension, 0)), "size": size,
		"axes": ir.ListOf(axes...), "integers": integers, "scales": scales,
	}
	var zeros *ir.Constant
	if index := int(scalar[int32](details, detailsZeroPoints, 0)); g.holdsZeroPoints(index, t, details) {
		zeros = g.blockParameter(index)
		form["zero_points"] = zeros
	}
	block := axes
	if detailsTagOf(t) == detailsMultiAxis {
		block = blockOfAxes(shape, axes, size)
	} else if len(block) == 0 {
		block = blockOfSize(shape, scales.Type().Shape(), size)
	}
	v := tfl.Constant(g.b, dequantizedBlocks(integers, scales, zeros, block))
	v.Producer().SetAttr(tfl.Blocks, form)
	return v
}

func (g *subgraphReader) blockParameter(index int) *ir.Constant {
	t := item(g.tensors, index, "tensor")
	c := g.constant(t)
	isPlain := detailsTagOf(t) == 0 && c.Type().Quant() == nil && (c.Type().IsFloat() || c.Type().IsInteger())
	diag.Require(isPlain, "the scales or zero points of its blocks, %q, are not plain numbers", t.text(tensorName))
	return c
}

// holdsZeroPoints reports whether an index names a tensor of them. The schema has -1 for none, but a writer that
// leaves the field out gives 0, which then names a tensor that has another job.
func (g *subgraphReader) holdsZeroPoints(index int, weights, details table) bool {
	if index != 0 {
		return index != -1
	}
	first := g.tensors[0]
	return len(g.dataOf(first)) > 0 && first.Pos != weights.Pos && scalar[int32](details, detailsScales, 0) != 0
}

// blockOfSize returns a block that runs along the last axis, unless the shape of the scales shows another.
func blockOfSize(shape, scales []int, size int) []int {
	diag.Require(size > 0, "its blocks have the size %d", size)
	along := func(axis int) []int {
		block := slices.Repeat([]int{1}, len(shape))
		block[axis] = size
		return block
	}
	for axis := range slices.Backward(shape) {
		if slices.Equal(gridOf(shape, along(axis)), scales) {
			return along(axis)
		}
	}
	return along(len(shape) - 1)
}

// blockOfAxes returns the block that shares a scale, if there is one for each position along these axes.
func blockOfAxes(shape, axes []int, size int) []int {
	diag.Require(size == 0, "its multi-axis quantization has a block_size, which lathe does not support")
	diag.Require(slices.IsSorted(axes), "its quantized_dimensions %v are not in order", axes)
	block := dense.Map(shape, func(size int) int { return max(size, 1) })
	for _, axis := range axes {
		block[ir.Axis(axis, len(shape))] = 1
	}
	return block
}

// gridOf returns the number of blocks along each axis. The last may be cut short.
func gridOf(shape, block []int) []int {
	fits := len(block) == len(shape) && slices.Min(block) > 0
	diag.Require(fits, "blocks of %v do not fit the shape %v", block, shape)
	grid := make([]int, len(shape))
	for axis, size := range shape {
		grid[axis] = (size + block[axis] - 1) / block[axis]
	}
	return grid
}

// stridesOver returns how a parameter is indexed by a block's position. It has an item for each block, or
// broadcasts along its axes of size 1.
func stridesOver(grid []int, parameter *ir.Type) []int {
	if parameter.Count() == dense.Count(grid) {
		return dense.Strides(grid)
	}
	strides := make([]int, len(grid))
	if parameter.Count() == 1 {
		return strides
	}
	shape := parameter.Shape()
	for axis := range grid {
		fits := len(shape) == len(grid) && (shape[axis] == 1 || shape[axis] == grid[axis])
		diag.Require(fits, "it has %v blocks, but their scales or zero points are %s", grid, parameter.Describe())
		if shape[axis] > 1 {
			strides[axis] = dense.Count(shape[axis+1:])
		}
	}
	return strides
}

// dequantizedBlocks takes nil for zeros that are all 0.
func dequantizedBlocks(integers, scales, zeros *ir.Constant, block []int) *ir.Constant {
	grid := gridOf(integers.Type().Shape(), block)
	e := ir.Encoding{Stored: integers, Scales: forEachBlock(scales, grid), Block: block}
	if zeros != nil {
		e.Zeros = forEachBlock(zeros, grid)
	}
	return ir.Decoded(e)
}

func forEachBlock(parameter *ir.Constant, grid []int) *ir.Constant {
	strides := stridesOver(grid, parameter.Type())
	if parameter.Type().Count() == dense.Count(grid) {
		return parameter
	}
	spread := func(in []*tensor.Tensor) *tensor.Tensor { return dense.Strided(in[0], 0, grid, strides) }
	return ir.Recipe(parameter.Type().WithShape(grid...), fmt.Sprint("spread", strides), spread, parameter)
}

// noteBlocks marks the op that gives these results as one whose kernel takes its weights in blocks.
func noteBlocks(results []*ir.Value, version int) {
	for _, result := range results {
		op := result.Producer()
		dequantizes := result.Type().IsFloat() || op.Is(tfl.FullyConnected, tfl.Custom)
		diag.Require(dequantizes, "it takes weights in blocks, and gives %s", result.Type().Describe())
		op.SetAttr(tfl.BlocksVersion, version)
	}
}

// staysInBlocks reports whether a constant is written in its stored form. An op that a rewrite made needs float32.
func staysInBlocks(v *ir.Value) bool {
	needsFloats := func(use ir.Use) bool { return use.Op.Attrs[tfl.BlocksVersion] == nil }
	return isInBlocks(v) && !slices.ContainsFunc(v.Uses(), needsFloats)
}

func (g *subgraphWriter) addBlocks(op *ir.Op, name string) int {
	form := ir.NewOp(ir.State{Def: tfl.Const, Attrs: ir.AttrOf[ir.Attrs](op, tfl.Blocks)})
	add := func(part, name string, values slots) int {
		c := ir.AttrOf[*ir.Constant](form, part)
		values[tensorBuffer] = g.buffers.add(c)
		return g.addTensor(c.Type(), g.fresh(name), values)
	}
	details := slots{detailsScales: add("scales", name+"/scales", slots{}), detailsZeroPoints: -1}
	if form.Attr("zero_points") != nil {
		details[detailsZeroPoints] = add("zero_points", name+"/zero_points", slots{})
	}
	details[detailsBlockSize] = form.Int("size")
	if axes := form.Ints("axes"); len(axes) > 0 {
		details[detailsBlockShape] = g.int32s(axes)
	}
	params := slots{
		quantDetailsType:        int8(form.Int("tag")),
		quantDetails:            g.table(details),
		quantQuantizedDimension: form.Int("axis"),
	}
	return add("integers", name, slots{tensorQuantization: g.table(params)})
}
