package stablehlocore

import (
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

var normRules = rules{
	hlo.BatchNormInference: one(func(e expansion) *ir.Value { return featuresOf(e).normalize(e.in(3), e.in(4)) }),
	hlo.BatchNormTraining: func(e expansion) []*ir.Value {
		f := featuresOf(e)
		mean := f.mean(e.in(0))
		centred := e.Sub(e.in(0), f.spread(mean))
		variance := f.mean(e.Mul(centred, centred))
		return []*ir.Value{f.normalize(mean, variance), mean, variance}
	},
	hlo.BatchNormGrad: batchNormGrad,
}

// features is a batch norm's view of its operand, in which one axis holds the features.
type features struct {
	expansion
	axis int
}

func featuresOf(e expansion) features {
	return features{e, ir.Axis(e.op.Int("feature_index"), e.in(0).Rank())}
}

func (f features) spread(vector *ir.Value) *ir.Value { return f.along(vector, f.in(0), f.axis) }

func (f features) sum(x *ir.Value) *ir.Value {
	return f.Reduce(hlo.Add, x, hlo.OtherAxes(x.Rank(), []int{f.axis})...)
}

func (f features) mean(x *ir.Value) *ir.Value {
	return f.Div(f.sum(x), f.Scalar(x.Elem(), float64(x.Type().Count()/max(x.Dim(f.axis), 1))))
}

func (f features) deviation(variance *ir.Value) *ir.Value {
	return f.spread(f.Sqrt(f.Add(variance, f.Like(variance, f.op.Float("epsilon")))))
}

func (f features) standardized(mean, variance *ir.Value) *ir.Value {
	return f.Div(f.Sub(f.in(0), f.spread(mean)), f.deviation(variance))
}

func (f features) normalize(mean, variance *ir.Value) *ir.Value {
	return f.Add(f.Mul(f.spread(f.in(1)), f.standardized(mean, variance)), f.spread(f.in(2)))
}

func batchNormGrad(e expansion) []*ir.Value {
	f, scale, variance, gradient := featuresOf(e), e.in(1), e.in(3), e.in(4)
	standard := f.standardized(e.in(2), variance)
	weighted := e.Mul(gradient, standard)
	residue := e.Sub(e.Sub(gradient, f.spread(f.mean(gradient))), e.Mul(standard, f.spread(f.mean(weighted))))
	return []*ir.Value{e.Mul(e.Div(f.spread(scale), f.deviation(variance)), residue), f.sum(weighted), f.sum(gradient)}
}
