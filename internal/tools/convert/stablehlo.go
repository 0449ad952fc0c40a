package convert

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// toStableHLO leaves one function, named main as XLA expects.
func toStableHLO(env *ir.Env, m ir.Module) error {
	signature := saved.Signatures(m)[0]
	if err := needPinnedShapes(signature, "StableHLO"); err != nil {
		return err
	}
	if err := env.Run(m, pipeline.ToStableHLO...); err != nil {
		return err
	}
	for op := range m.Body().Ops() {
		if op != signature.Func.Op {
			op.Erase()
		}
	}
	signature.Func.Attrs = ir.Attrs{"sym_name": "main"}
	return unsaid(signature.Func.Body())
}

// unsaid refuses the ops that lowering has left in other dialects.
func unsaid(body *ir.Block) error {
	var refusals []error
	for op := range body.Walk() {
		if !op.Is(ir.Return) && op.Def.Dialect() != stablehlo.Constant.Dialect() {
			refusal := diag.At(op.Loc, "StableHLO cannot express %s", op.Def.ShortName())
			refusals = append(refusals, refusal.Fix("convert to .tflite, or move this step out of the model"))
		}
	}
	return errors.Join(refusals...)
}

func needPinnedShapes(signature saved.Signature, what string) error {
	var dynamic, flags []string
	for i, arg := range signature.Func.Body().Args() {
		if arg.Type().Static() {
			continue
		}
		sizes := []string{"SIZES"}
		if arg.Rank() > 0 {
			sizes = nil
		}
		for _, size := range arg.Shape() {
			if size < 0 {
				size = 1
			}
			sizes = append(sizes, strconv.Itoa(size))
		}
		dynamic = append(dynamic, strconv.Quote(signature.Inputs[i])+" is "+arg.Type().Describe())
		flags = append(flags, "--shape "+signature.Inputs[i]+"="+strings.Join(sizes, ","))
	}
	if len(dynamic) == 0 {
		return nil
	}
	return diag.Errorf("%s needs every size of the inputs, but %s", what, strings.Join(dynamic, " and ")).
		Fix("add %s, or other sizes", strings.Join(flags, " "))
}
