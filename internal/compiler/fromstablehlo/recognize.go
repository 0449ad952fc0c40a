package fromstablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// RecognizeLayers undoes what JAX and Keras 3 do to layers that TensorFlow has one op for.
var RecognizeLayers = &ir.Pass{
	Name: "recognize-layers", Optional: true,
	Doc: "Turns the tf ops that compute a softmax, its logarithm, a mean or an average pool into that op.",
	Patterns: []ir.Pattern{
		{Name: "keep-dims", On: []*ir.Def{tf.Reshape, tf.ExpandDims}, Rewrite: keepDims},
		{Name: "softmax", On: []*ir.Def{tf.RealDiv}, Rewrite: softmax},
		{Name: "log-softmax", On: []*ir.Def{tf.Sub}, Rewrite: logSoftmax},
		{Name: "mean", On: []*ir.Def{tf.RealDiv}, Rewrite: mean},
	},
}

// axesOf returns the axes that op reduces, in order, or nil if op is nil or they are not known.
func axesOf(op *ir.Op) []int {
	if op == nil || op.In(0).Rank() < 0 {
		return nil
	}
	axes, _ := op.In(1).Ints()
	return slices.Sorted(slices.Values(tf.Axes(axes, op.In(0).Rank())))
}

func keepDims(r *ir.Rewriter, op *ir.Op) bool {
	inner := tfbuild.Sole(op.In(0), tf.Sum, tf.Mean, tf.Max, tf.Min, tf.Prod)
	axes := axesOf(inner)
	if len(axes) == 0 || inner.Bool("keep_dims") {
		return false
	}
	shape := inner.In(0).Shape()
	for _, axis := range axes {
		shape[axis] = 1
	}
	_, constantShape := tfbuild.ConstantShape(op.Out(0).Type())
	added, _ := op.In(1).Ints()
	if op.Out(0).Rank() < 0 || !slices.Equal(shape, op.Out(0).Shape()) ||
		!constantShape && (op.Is(tf.Reshape) || !slices.Equal(added, axes)) {
		return false
	}
	return r.Replace(op, r.Make(inner.Def, ir.Attrs{"keep_dims": true}, inner.Operands()...))
}

// alongLast returns what a def reduces along the last axis, which it keeps, to give v. It returns nil if
// that is not what gives v.
func alongLast(v *ir.Value, def *ir.Def) *ir.Value {
	if op := v.From(def); op != nil && op.Bool("keep_dims") && slices.Equal(axesOf(op), []int{v.Rank() - 1}) {
		return op.In(0)
	}
	return nil
}

// logitsOf returns the x for which shifted is x less its maximum, and total is the sum of exp(shifted), or nil.
func logitsOf(shifted, total *ir.Value) *ir.Value {
	powers, difference := alongLast(total, tf.Sum), shifted.From(tf.Sub)
	isExpOfShifted := powers != nil && powers.From(tf.Exp) != nil && powers.Producer().In(0) == shifted
	if difference == nil || !isExpOfShifted || !shifted.Type().IsFloat() {
		return nil
	}
	if x := difference.In(0); alongLast(difference.In(1), tf.Max) == x {
		return x
	}
	return nil
}

func softmax(r *ir.Rewriter, op *ir.Op) bool {
	powers := op.In(0).From(tf.Exp)
	if powers == nil {
		return false
	}
	x := logitsOf(powers.In(0), op.In(1))
	return x != nil && r.Replace(op, r.Make(tf.Softmax, nil, x))
}

func logSoftmax(r *ir.Rewriter, op *ir.Op) bool {
	logarithm := op.In(1).From(tf.Log)
	if logarithm == nil {
		return false
	}
	x := logitsOf(op.In(0), logarithm.In(0))
	return x != nil && r.Replace(op, r.Make(tf.LogSoftmax, nil, x))
}

// mean also takes the sum of a window, which was raised as its average times its size.
func mean(r *ir.Rewriter, op *ir.Op) bool {
	x, divisor := tfbuild.WithConstant(op)
	if x == nil || !x.Type().IsFloat() {
		return false
	}
	if average, factor := tfbuild.WithConstant(x.From(tf.Mul)); average != nil && average.From(tf.AvgPool) != nil {
		size, ok := tfbuild.Uniform(factor)
		return ok && size >= 1 && tfbuild.Is(divisor, size) && r.Replace(op, average)
	}
	sum := tfbuild.Sole(x, tf.Sum)
	axes := axesOf(sum)
	if len(axes) == 0 {
		return false
	}
	count := ir.Product(dense.Pick(sum.In(0).Shape(), axes)...)
	dividesByCount := count > 0 && tfbuild.Is(divisor, float64(count))
	return dividesByCount && r.Replace(op, r.Make(tf.Mean, sum.Attrs, sum.Operands()...))
}
