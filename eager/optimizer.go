package eager

import (
	"cmp"
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/optimizer"
)

// Optimizer is a rule by which a [Trainer] changes variables. The formulas and the defaults are those of
// Keras. Its methods return a changed copy, and [NewTrainer] refuses a setting that makes no sense.
type Optimizer struct {
	name                  string
	rate, momentum, decay float64
	beta1, beta2, epsilon float64
	fault                 error
}

const sgd, adam = "SGD", "Adam"

// SGD returns gradient descent with this learning rate.
func SGD(rate float64) Optimizer { return Optimizer{name: sgd, rate: rate} }

// Adam returns Adam with this learning rate, betas of 0.9 and 0.999, and an epsilon of 1e-7.
func Adam(rate float64) Optimizer {
	return Optimizer{name: adam, rate: rate, beta1: 0.9, beta2: 0.999, epsilon: 1e-7}
}

// WithMomentum gives SGD a momentum, from 0 to 1.
func (o Optimizer) WithMomentum(momentum float64) Optimizer {
	o.momentum = momentum
	return o.checked(o.name == sgd && momentum >= 0 && momentum <= 1, "WithMomentum is for SGD, and takes 0 to 1")
}

// WithBetas sets how slowly Adam forgets the gradients and their squares. Each is at least 0 and less than 1.
func (o Optimizer) WithBetas(first, second float64) Optimizer {
	o.beta1, o.beta2 = first, second
	inRange := min(first, second) >= 0 && max(first, second) < 1
	return o.checked(o.name == adam && inRange, "WithBetas is for Adam, and takes numbers from 0 to less than 1")
}

// WithEpsilon sets the positive number that keeps Adam from dividing by zero.
func (o Optimizer) WithEpsilon(epsilon float64) Optimizer {
	o.epsilon = epsilon
	isPositive := epsilon > 0 && isAmount(epsilon)
	return o.checked(o.name == adam && isPositive, "WithEpsilon is for Adam, and takes a positive number")
}

// WithWeightDecay has each step first shrink the variables by the rate times decay. It makes AdamW of Adam.
func (o Optimizer) WithWeightDecay(decay float64) Optimizer {
	o.decay = decay
	return o.checked(isAmount(decay), "WithWeightDecay takes a finite number that is not negative")
}

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }

func (o Optimizer) checked(ok bool, rule string) Optimizer {
	if !ok && o.fault == nil {
		o.fault = diag.InvalidInput.Errorf("%s", rule)
	}
	return o
}

// err returns what is wrong with the settings. The rate may change between steps.
func (o Optimizer) err() error {
	if !isAmount(o.rate) {
		badRate := diag.InvalidInput.Errorf("the learning rate is %v, but must be finite and not negative", o.rate)
		return cmp.Or[error](o.fault, badRate)
	}
	return o.fault
}

// slots returns how many tensors the optimizer keeps beside each variable.
func (o Optimizer) slots() int {
	switch {
	case o.name == adam:
		return 2
	case o.momentum != 0:
		return 1
	}
	return 0
}

var tensorMath = optimizer.Math[*Tensor]{Add: AddV2, Sub: Sub, Mul: Mul, Div: RealDiv, Square: Square, Sqrt: Sqrt}

// floatMath has what the rate needs. That is computed in float64, whatever the variables hold.
var floatMath = optimizer.Math[float64]{
	Mul:  func(x, y float64) float64 { return x * y },
	Div:  func(x, y float64) float64 { return x / y },
	Sqrt: math.Sqrt,
}

// scaledRate returns the rate at a step, counted from 1, with Adam's correction for its start from zero.
func (o Optimizer) scaledRate(step int) float64 {
	correction1, correction2 := 1-math.Pow(o.beta1, float64(step)), 1-math.Pow(o.beta2, float64(step))
	return floatMath.AdamRate(o.rate, correction1, correction2)
}

// update returns the variable, and then its slots.
func (o Optimizer) update(rate, scaled, variable, gradient *Tensor, slots []*Tensor) []*Tensor {
	if o.decay != 0 {
		variable = Sub(variable, Mul(variable, Mul(rate, rate.Like(o.decay))))
	}
	switch {
	case o.name == adam:
		weight1, weight2 := variable.Like(1-o.beta1), variable.Like(1-o.beta2)
		mean, variance := tensorMath.AdamMoments(slots[0], slots[1], gradient, weight1, weight2)
		variable = tensorMath.AdamStep(variable, mean, variance, scaled, variable.Like(o.epsilon))
		return []*Tensor{variable, mean, variance}
	case o.momentum != 0:
		velocity := tensorMath.Velocity(slots[0], gradient, variable.Like(o.momentum), rate)
		return []*Tensor{AddV2(variable, velocity), velocity}
	}
	return []*Tensor{Sub(variable, Mul(rate, gradient))}
}
