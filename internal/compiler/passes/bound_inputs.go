package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// BindInputs reads variables as TensorFlow's importer of SavedModels passes them.
var BindInputs = &ir.Pass{
	Name: "bind-inputs",
	Doc:  "Replaces each argument that tf_saved_model.bound_input ties to a variable by that variable's handle.",
	Run: func(_ *ir.Env, m ir.Module) error {
		types := map[ir.Symbol]*ir.Type{}
		for _, variable := range saved.Variables(m) {
			types[ir.Symbol(variable.Name)] = variable.Type
		}
		for fn := range m.Funcs() {
			all, _ := fn.Attrs["arg_attrs"].(ir.List)
			if len(all) != len(fn.Body().Args()) || fn.Body().Last() == nil {
				continue
			}
			var kept ir.List
			bound := make([]bool, len(all))
			for i, arg := range fn.Body().Args() {
				attrs, _ := all[i].(ir.Attrs)
				name, _ := attrs["tf_saved_model.bound_input"].(ir.Symbol)
				if bound[i] = types[name] != nil; bound[i] {
					arg.ReplaceUses(tf.Handle(ir.Before(fn.Body().First()), string(name), types[name]))
				} else {
					kept = append(kept, all[i])
				}
			}
			if slices.Contains(bound, true) {
				fn.Body().RemoveArgs(func(i int) bool { return bound[i] })
				fn.SetAttr("arg_attrs", kept)
			}
		}
		return nil
	},
}
