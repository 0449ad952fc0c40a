package tpu

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// PadBounded gives a cluster the static shapes that a TPU needs. An axis that XlaSetDynamicDimensionSize
// shortens keeps its full size, and its true size travels beside it. The padding may hold anything, so it
// is masked wherever it could reach a real element, and cut off once a value leaves the cluster.
var PadBounded = &ir.Pass{
	Name: "tpu-pad-bounded", Aliases: []string{"tf-tpu-dynamic-padding"},
	Doc: "Keeps the dimensions of a cluster that are dynamic but bounded at their bounds, and masks the padding.",
	Run: each(func(cluster *ir.Op) { (&padder{sizes: map[*ir.Value]axes{}}).cluster(cluster) }, tfgraph.Cluster),
}

// axes holds the true size, an int32 scalar, of each padded axis of a value.
type axes map[int]*ir.Value

func (a axes) sorted() []int { return slices.Sorted(maps.Keys(a)) }

type padder struct {
	*ir.Builder
	sizes map[*ir.Value]axes
}

func (p *padder) isPadded(v *ir.Value) bool { return len(p.sizes[v]) > 0 }

func (p *padder) cluster(cluster *ir.Op) {
	body := cluster.Regions()[0]
	for _, op := range body.Contents() {
		if op.Is(tf.XlaSetDynamicDimensionSize) || slices.ContainsFunc(op.Reads(), p.isPadded) {
			if err := diag.Try(op.Loc, func() { p.op(op) }); err != nil {
				diag.Throw(err)
			}
		}
	}
	after := ir.Before(cluster.Next())
	after.Loc = cluster.Loc
	for i, returned := range body.Returned() {
		if !p.isPadded(returned) {
			continue
		}
		value, uses := cluster.Out(i), slices.Clone(cluster.Out(i).Uses())
		value.SetType(returned.Type())
		for _, axis := range p.sizes[returned].sorted() {
			size := p.sizes[returned][axis]
			if body.Encloses(size.Block()) {
				body.Last().SetOperands(append(body.Returned(), size))
				size = cluster.AddResult(size.Type())
			}
			value = unpadded(after, value, int32Of(after, axis), size)
		}
		redirect(uses, value)
	}
}

func (p *padder) op(op *ir.Op) {
	p.Builder = ir.Before(op)
	rule := paddingRules[op.Def]
	if rule == nil && op.Has(ir.Elementwise) {
		rule = (*padder).elementwise
	}
	known := !slices.ContainsFunc(op.Operands(), func(v *ir.Value) bool { return !v.Type().Static() })
	unresolved := func(v *ir.Value) bool { return v.Constant() == nil && !op.Is(tf.Reshape) }
	if rule == nil || !known || slices.ContainsFunc(op.StaticOperands(), unresolved) {
		refusePadding(op)
	}
	padded := rule(p, op)
	if op.Block() == nil {
		return
	}
	op.Out(0).SetType(ir.Unranked(op.Out(0).Elem()))
	op.Out(0).SetType(diag.Must((*ir.Facts)(nil).Infer(op))[0])
	p.sizes[op.Out(0)] = padded
}

func refusePadding(op *ir.Op) {
	diag.Throw(diag.Errorf("this %s cannot work on a padded dimension", op.Def.ShortName()).
		Fix("give it a static shape, or move it to the host with tpu.outside_compilation"))
}

// masked returns x with a scalar in place of the padding of some axes.
func (p *padder) masked(x, fill *ir.Value, along ...int) *ir.Value {
	sizes := p.sizes[x]
	for _, axis := range along {
		if sizes[axis] != nil {
			shape := slices.Repeat([]int{1}, x.Rank())
			shape[axis] = x.Dim(axis)
			indices := hlo.Builder{Builder: p.Builder}.Iota(ir.Tensor(ir.I32, shape...), axis)
			x = p.Make(tf.SelectV2, nil, p.Make(tf.Less, nil, indices, sizes[axis]), x, fill)
		}
	}
	return x
}

func (p *padder) identity(combine *ir.Def, x *ir.Value) *ir.Value {
	return hlo.Builder{Builder: p.Builder}.Identity(combine, x.Elem())
}

// trueSize returns the size of an axis without its padding.
func (p *padder) trueSize(x *ir.Value, axis int) *ir.Value {
	if size := p.sizes[x][axis]; size != nil {
		return size
	}
	return int32Of(p.Builder, x.Dim(axis))
}

func (p *padder) trueCount(x *ir.Value, along []int, elem *ir.Type) *ir.Value {
	count := int32Of(p.Builder, 1)
	for _, axis := range along {
		count = p.Make(tf.Mul, nil, count, p.trueSize(x, axis))
	}
	return p.cast(count, elem)
}

func (p *padder) cast(x *ir.Value, elem *ir.Type) *ir.Value {
	return p.MakeTyped(tf.Cast, x.Type().WithElem(elem), nil, x)
}
