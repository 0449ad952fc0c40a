// Package optimizer holds the update formulas that TensorFlow's ResourceApply ops and package eager share.
// They are generic, so each caller builds them from its own values.
package optimizer

// Math is elementwise arithmetic on values of type T.
type Math[T any] struct {
	Add, Sub, Mul, Div func(x, y T) T
	Square, Sqrt       func(x T) T
}

// MovingAverage moves an average towards a value. The weight is 1 minus the decay rate.
func (m Math[T]) MovingAverage(average, value, weight T) T {
	return m.Add(average, m.Mul(m.Sub(value, average), weight))
}

// AdamMoments returns the next averages of the gradient and of its square. The weights are 1 - beta.
func (m Math[T]) AdamMoments(mean, variance, gradient, weight1, weight2 T) (T, T) {
	return m.MovingAverage(mean, gradient, weight1), m.MovingAverage(variance, m.Square(gradient), weight2)
}

// AdamRate corrects a learning rate for the moments' start from zero. The corrections are 1 - beta^step.
func (m Math[T]) AdamRate(rate, correction1, correction2 T) T {
	return m.Div(m.Mul(rate, m.Sqrt(correction2)), correction1)
}

// AdamStep returns the next value of a variable, given the corrected rate.
func (m Math[T]) AdamStep(variable, mean, variance, rate, epsilon T) T {
	scaled := m.Mul(mean, rate)
	deviation := m.Add(m.Sqrt(variance), epsilon)
	return m.Sub(variable, m.Div(scaled, deviation))
}

// Velocity returns the next velocity of gradient descent with momentum, as Keras defines it.
func (m Math[T]) Velocity(velocity, gradient, momentum, rate T) T {
	return m.Sub(m.Mul(velocity, momentum), m.Mul(gradient, rate))
}
