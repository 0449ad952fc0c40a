package fold

import (
	"context"

	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/stablehlocore"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host/kernels"
	"github.com/tensorlathe/lathe/tensor"
)

// evaluator lowers an op and interprets the result on handles. What is small is computed at once, and
// what is large becomes a recipe, so that folding reads no weights.
type evaluator struct {
	ctx context.Context
	// steps counts the ops that a recipe runs each time it is read.
	steps map[*ir.Constant]int
}

// maxSteps bounds a recipe. One that reads its input twice doubles its work at every level.
const maxSteps = 32

func newEvaluator(ctx context.Context) *evaluator {
	return &evaluator{ctx: ctx, steps: map[*ir.Constant]int{}}
}

func (e *evaluator) Evaluate(op *ir.Op, operands []*ir.Constant) (results []*ir.Constant, ok bool) {
	err := diag.Attempt(op.Loc, func() {
		if op.Def.Registered() && tostablehlo.Supports(op) && !stablehlocore.Encoded(op) { // Quantized weights stay so.
			results = e.interpret(lowered(op, operands))
		} else if kernels.Find(op) != nil {
			results = constantsOf(op, diag.Must(kernels.Run(e.ctx, op, contentsOf(operands))))
		}
	})
	return results, err == nil && results != nil
}

func contentsOf(constants []*ir.Constant) []*tensor.Tensor {
	contents := make([]*tensor.Tensor, len(constants))
	for i, constant := range constants {
		contents[i] = constant.Must()
	}
	return contents
}

func constantsOf(op *ir.Op, results []*tensor.Tensor) []*ir.Constant {
	constants := make([]*ir.Constant, len(results))
	for i, result := range results {
		constants[i] = ir.ConstantOf(result).As(op.Out(i).Type().WithShape(result.Shape()...))
	}
	return constants
}

// lowered returns a block of stablehlo that does what op does on these operands.
func lowered(op *ir.Op, operands []*ir.Constant) *ir.Block {
	block := ir.NewBlock()
	b := stablehlo.Builder{Builder: ir.AtEnd(block, op.Loc)}
	state := ir.State{Def: op.Def, Attrs: op.Attrs, Results: ir.Types(op.Results()), Loc: op.Loc}
	for _, operand := range operands {
		state.Operands = append(state.Operands, b.Constant(operand))
	}
	b.Create(ir.State{Def: ir.Return, Operands: b.Insert(ir.NewOp(state)).Results()})
	if err := tostablehlo.LowerBlock(block); err != nil {
		diag.Throw(err)
	}
	return block
}

func (e *evaluator) interpret(block *ir.Block) []*ir.Constant {
	known := map[*ir.Value]*ir.Constant{}
	lookUp := func(values []*ir.Value) []*ir.Constant {
		constants := make([]*ir.Constant, len(values))
		for i, value := range values {
			constants[i] = known[value]
		}
		return constants
	}
	for op := block.First(); op != block.Last(); op = op.Next() {
		if decoded := stablehlo.Decoding(op, func(v *ir.Value) *ir.Constant { return known[v] }); decoded != nil {
			known[op.Out(0)] = decoded
			continue
		}
		for i, result := range e.step(op, lookUp(op.Reads())) {
			known[op.Out(i)] = result
		}
	}
	return lookUp(block.Returned())
}

func (e *evaluator) step(op *ir.Op, operands []*ir.Constant) []*ir.Constant {
	if op.Has(ir.ConstantLike) {
		return []*ir.Constant{op.Out(0).Constant()}
	}
	steps := 1
	for _, operand := range operands {
		steps += e.steps[operand]
	}
	isPlain := len(op.Results()) == 1 && len(op.Regions()) == 0
	if isPlain && op.Out(0).Type().Count() > ir.SmallConstant && steps <= maxSteps {
		recipe := recipeFor(op, operands)
		e.steps[recipe] = steps
		return []*ir.Constant{recipe}
	}
	return constantsOf(op, diag.Must(reference.Evaluate(e.ctx, op, contentsOf(operands))))
}

func recipeFor(op *ir.Op, operands []*ir.Constant) *ir.Constant {
	typ := op.Out(0).Type()
	switch op.Def {
	case stablehlo.Reshape:
		return operands[0].As(typ)
	case stablehlo.Transpose:
		return operands[0].Transpose(op.Ints("permutation")...)
	}
	// The recipe outlives the call that made it, and so its context.
	return ir.Recipe(typ, op.Name()+ir.Key(op.Attrs), func(contents []*tensor.Tensor) *tensor.Tensor {
		return diag.Must(reference.Evaluate(context.Background(), op, contents))[0]
	}, operands...)
}
