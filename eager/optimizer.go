package eager

import "math"

// Optimizer is a rule by which a [Trainer] changes variables. The formulas are those of Keras.
type Optimizer struct {
	rate  float64
	slots int // How many tensors it keeps beside each variable.
	// scale returns what the rate is multiplied by at a step, counted from 1.
	scale func(step int) float64
	// update returns the variable, and then its slots.
	update func(rate, scaled, variable, gradient *Tensor, slots []*Tensor) []*Tensor
}

// SGD returns gradient descent, with momentum unless that is 0.
func SGD(rate, momentum float64) Optimizer {
	o := Optimizer{rate: rate, scale: func(int) float64 { return 1 }}
	if momentum != 0 {
		o.slots = 1
	}
	o.update = func(rate, _, variable, gradient *Tensor, slots []*Tensor) []*Tensor {
		if momentum == 0 {
			return []*Tensor{Sub(variable, Mul(rate, gradient))}
		}
		velocity := Sub(Mul(slots[0], variable.Like(momentum)), Mul(rate, gradient))
		return []*Tensor{AddV2(variable, velocity), velocity}
	}
	return o
}

// Adam returns AdamW(rate, 0.9, 0.999, 1e-7, 0).
func Adam(rate float64) Optimizer { return AdamW(rate, 0.9, 0.999, 1e-7, 0) }

// AdamW returns Adam with all its settings. Each step also shrinks the variables by rate times decay.
func AdamW(rate, beta1, beta2, epsilon, decay float64) Optimizer {
	return Optimizer{
		rate: rate, slots: 2,
		scale: func(step int) float64 {
			return math.Sqrt(1-math.Pow(beta2, float64(step))) / (1 - math.Pow(beta1, float64(step)))
		},
		update: func(rate, scaled, variable, gradient *Tensor, slots []*Tensor) []*Tensor {
			averaged := func(mean, value *Tensor, beta float64) *Tensor {
				return AddV2(mean, Mul(Sub(value, mean), mean.Like(1-beta)))
			}
			mean, square := averaged(slots[0], gradient, beta1), averaged(slots[1], Square(gradient), beta2)
			if decay != 0 {
				variable = Sub(variable, Mul(variable, Mul(rate, rate.Like(decay))))
			}
			return []*Tensor{Sub(variable, RealDiv(Mul(mean, scaled), AddV2(Sqrt(square), square.Like(epsilon)))), mean, square}
		},
	}
}
