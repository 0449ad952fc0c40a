package tf

import "github.com/tensorlathe/lathe/internal/ir"

// The gradients of elementwise ops, as saved training steps hold them.
var (
	SigmoidGrad    = fromOutput("Sigmoid")
	TanhGrad       = fromOutput("Tanh")
	SqrtGrad       = fromOutput("Sqrt")
	RsqrtGrad      = fromOutput("Rsqrt")
	ReciprocalGrad = fromOutput("Reciprocal")
	InvGrad        = fromOutput("Inv")

	ReluGrad      = activationGradient("Relu", "features", nil)
	Relu6Grad     = activationGradient("Relu6", "features", nil)
	LeakyReluGrad = activationGradient("LeakyRelu", "features", ir.Attrs{"alpha": float32(0.2)})
	SoftplusGrad  = activationGradient("Softplus", "features", nil)
	SoftsignGrad  = activationGradient("Softsign", "features", nil)
	EluGrad       = activationGradient("Elu", "outputs", nil)
	SeluGrad      = activationGradient("Selu", "outputs", nil)
)

func fromOutput(forward string) *ir.Def {
	return broadcasting(forward+"Grad", "y: T, dy: T -> z: T", 0, nil, "The gradient of "+forward+", from its result.")
}

func activationGradient(forward, from string, attrs ir.Attrs) *ir.Def {
	ports := "gradients: T, " + from + ": T -> backprops: T"
	return broadcasting(forward+"Grad", ports, 0, attrs, "The gradient of "+forward+", from its "+from+".")
}
