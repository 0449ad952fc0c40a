package tf

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/ir"
)

// One step of an optimizer on a variable and its slots. Package state has their arithmetic.
var (
	ResourceApplyGradientDescent = optimizer("GradientDescent", "var", "alpha delta", nil)
	ResourceApplyMomentum        = optimizer("Momentum", "var accum", "lr grad momentum",
		ir.Attrs{"use_nesterov": false})
	ResourceApplyKerasMomentum = optimizer("KerasMomentum", "var accum", "lr grad momentum",
		ir.Attrs{"use_nesterov": false})
	ResourceApplyAdagrad   = optimizer("Adagrad", "var accum", "lr grad", ir.Attrs{"update_slots": true})
	ResourceApplyAdagradV2 = optimizer("AdagradV2", "var accum", "lr epsilon grad",
		ir.Attrs{"update_slots": true})
	ResourceApplyAdadelta = optimizer("Adadelta", "var accum accum_update", "lr rho epsilon grad", nil)
	ResourceApplyAdam     = optimizer("Adam", "var m v", "beta1_power beta2_power lr beta1 beta2 epsilon grad",
		ir.Attrs{"use_nesterov": false})
	ResourceApplyAdamWithAmsgrad = optimizer("AdamWithAmsgrad", "var m v vhat",
		"beta1_power beta2_power lr beta1 beta2 epsilon grad", nil)
	ResourceApplyAdaMax          = optimizer("AdaMax", "var m v", "beta1_power lr beta1 beta2 epsilon grad", nil)
	ResourceApplyRMSProp         = optimizer("RMSProp", "var ms mom", "lr rho momentum epsilon grad", nil)
	ResourceApplyCenteredRMSProp = optimizer("CenteredRMSProp", "var mg ms mom", "lr rho momentum epsilon grad", nil)
	ResourceApplyFtrl            = optimizer("Ftrl", "var accum linear", "grad lr l1 l2 lr_power",
		ir.Attrs{"multiply_linear_by_lr": false})
	ResourceApplyFtrlV2 = optimizer("FtrlV2", "var accum linear", "grad lr l1 l2 l2_shrinkage lr_power",
		ir.Attrs{"multiply_linear_by_lr": false})
	ResourceApplyProximalAdagrad = optimizer("ProximalAdagrad", "var accum", "lr l1 l2 grad", nil)

	ResourceApplyProximalGradientDescent = optimizer("ProximalGradientDescent", "var", "alpha l1 l2 delta", nil)
)

func optimizer(name, variables, operands string, attrs ir.Attrs) *ir.Def {
	resources := strings.ReplaceAll(variables, " ", ": resource, ") + ": resource, "
	ports := resources + strings.ReplaceAll(operands, " ", ": T, ") + ": T"
	return define(ir.Def{
		Name:   "ResourceApply" + name,
		Doc:    "One step of the " + name + " optimizer.",
		Ports:  ports,
		Attrs:  attrs,
		Traits: ir.WritesState | ir.Host,
	})
}
