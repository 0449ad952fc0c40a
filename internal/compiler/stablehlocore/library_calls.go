package stablehlocore

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// JAX calls a library for some things that StableHLO can express.
func init() {
	for _, precision := range []string{"s", "d", "c", "z"} {
		customCalls["lapack_"+precision+"potrf_ffi"] = factorize
		customCalls["lapack_"+precision+"trsm_ffi"] = one(solveTriangular)
	}
	customCalls["ApproxTopK"] = exactTopK
}

// setting returns an integer from a custom call's configuration. LAPACK's choices are letters.
func (e expansion) setting(name string) int {
	config, ok := e.op.Attr("mhlo.backend_config").(ir.Attrs)
	if !ok {
		config, _ = e.op.Attr("backend_config").(ir.Attrs)
	}
	value, ok := ir.ScalarOf(config[name])
	diag.Require(ok, "the custom call %s needs the setting %q", e.op.Str("call_target_name"), name)
	return value.Ints()[0]
}

// factorize always reports success: JAX only makes NaN of a failure, which cholesky has done.
func factorize(e expansion) []*ir.Value {
	factor := e.Make(hlo.Cholesky, ir.Attrs{"lower": e.setting("uplo") == 'L'}, e.in(0))
	shape := e.tf(tf.Shape, factor)
	batch := e.Make(tf.StridedSlice, nil, shape, e.Ints(ir.I32, 0), e.Ints(ir.I32, -2), e.Ints(ir.I32, 1))
	return []*ir.Value{factor, e.MakeTyped(tf.Fill, e.op.Out(1).Type(), nil, batch, e.Scalar(e.op.Out(1).Elem(), 0))}
}

func solveTriangular(e expansion) *ir.Value {
	rhs, transpose := e.in(1), e.setting("trans_x")
	if len(e.op.Operands()) > 2 {
		rhs = e.tf(tf.Mul, rhs, e.in(2))
	}
	return e.TriangularSolve(e.in(0), rhs, hlo.Solve{
		LeftSide: e.setting("side") == 'L', Lower: e.setting("uplo") == 'L', UnitDiagonal: e.setting("diag") == 'U',
		Transposed: transpose != 'N', Conjugated: transpose == 'C',
	})
}

// exactTopK sorts the inputs, which come before as many initial values, and keeps the first of them.
func exactTopK(e expansion) []*ir.Value {
	inputs, axis := e.op.Operands()[:len(e.op.Results())], e.setting("reduction_dim")
	kept := e.op.Out(0).Dim(axis)
	diag.Require(kept >= 0, "ApproxTopK needs a constant k")
	attrs := ir.Attrs{"dimension": axis, "is_stable": true}
	regions := []*ir.Block{e.calledRegion()}
	sorted := e.Create(ir.State{Def: hlo.Sort, Operands: inputs, Attrs: attrs, Regions: regions})
	return dense.Map(sorted.Results(), func(x *ir.Value) *ir.Value {
		attrs := ir.Attrs{"dim": axis, "batch_dims": 0}
		return e.Make(hlo.TorchIndexSelect, attrs, x, e.Ints(ir.I32, dense.Iota(kept)...))
	})
}

// calledRegion returns a region that does what the one function of a custom call does.
func (e expansion) calledRegion() *ir.Block {
	diag.Require(len(e.op.References()) == 1, "the custom call %s must name one function", e.op.Str("call_target_name"))
	body := ir.ModuleOf(e.op).Symbols().Func(e.op.References()[0]).Body()
	return e.Region(ir.Types(body.Args()), func(b hlo.Builder, args []*ir.Value) []*ir.Value {
		return b.Inline(body, args, ir.Mapping{})
	})
}
