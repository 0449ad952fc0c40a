package state

import (
	"github.com/tensorlathe/lathe/internal/compiler/optimizer"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// term is a value with arithmetic, so that an update reads like its formula.
type term struct {
	b builder
	v *ir.Value
}

func (t term) with(def *ir.Def, other term) term { return term{t.b, t.b.Op(def, t.v, other.v)} }
func (t term) apply(def *ir.Def) term            { return term{t.b, t.b.Op(def, t.v)} }
func (t term) number(value float64) term         { return term{t.b, t.b.ScalarLike(t.v, value)} }
func (t term) plus(other term) term              { return t.with(tf.AddV2, other) }
func (t term) minus(other term) term             { return t.with(tf.Sub, other) }
func (t term) times(other term) term             { return t.with(tf.Mul, other) }
func (t term) over(other term) term              { return t.with(tf.RealDiv, other) }
func (t term) squared() term                     { return t.apply(tf.Square) }
func (t term) root() term                        { return t.apply(tf.Sqrt) }
func (t term) complement() term                  { return t.number(1).minus(t) }

var formulas = optimizer.Math[term]{
	Add: term.plus, Sub: term.minus, Mul: term.times, Div: term.over, Square: term.squared, Sqrt: term.root,
}

// decayed moves a running average towards a new value.
func (t term) decayed(rate, towards term) term {
	return formulas.MovingAverage(t, towards, rate.complement())
}

// terms holds an optimizer's operands by the names of their ports, with the variables read. A step
// replaces those that it changes.
type terms map[string]term

func applyOptimizer(b builder, op *ir.Op, step func(terms, *ir.Op)) {
	t := terms{}
	for i, port := range op.Def.Inputs() {
		if t[port.Name] = (term{b, op.In(i)}); port.Type == "resource" {
			t[port.Name] = term{b, b.read(op.In(i), op.In(-1).Elem())}
		}
	}
	step(t, op)
	for i, port := range op.Def.Inputs() {
		if port.Type == "resource" {
			b.assign(op.In(i), t[port.Name].v)
		}
	}
}

func (t terms) descend(step term) { t["var"] = t["var"].minus(step) }

var optimizers = map[*ir.Def]func(terms, *ir.Op){
	tf.ResourceApplyGradientDescent: func(t terms, _ *ir.Op) { t.descend(t["delta"].times(t["alpha"])) },
	tf.ResourceApplyMomentum:        momentum,
	tf.ResourceApplyKerasMomentum:   kerasMomentum,
	tf.ResourceApplyAdagrad:         adagrad,
	tf.ResourceApplyAdagradV2:       adagrad,
	tf.ResourceApplyAdadelta:        adadelta,
	tf.ResourceApplyAdam:            adam,
	tf.ResourceApplyAdamWithAmsgrad: adam,
	tf.ResourceApplyAdaMax:          adaMax,
	tf.ResourceApplyRMSProp:         rmsProp,
	tf.ResourceApplyCenteredRMSProp: rmsProp,
	tf.ResourceApplyFtrl:            ftrl,
	tf.ResourceApplyFtrlV2:          ftrl,

	tf.ResourceApplyProximalGradientDescent: func(t terms, _ *ir.Op) { t.proximal(t["alpha"], t["delta"]) },
	tf.ResourceApplyProximalAdagrad: func(t terms, _ *ir.Op) {
		t["accum"] = t["accum"].plus(t["grad"].squared())
		t.proximal(t["lr"].over(t["accum"].root()), t["grad"])
	},
}

func momentum(t terms, op *ir.Op) {
	t["accum"] = t["accum"].times(t["momentum"]).plus(t["grad"])
	direction := t["accum"]
	if op.Bool("use_nesterov") {
		direction = t["grad"].plus(direction.times(t["momentum"]))
	}
	t.descend(direction.times(t["lr"]))
}

func kerasMomentum(t terms, op *ir.Op) {
	accelerated := func() term { return formulas.Velocity(t["accum"], t["grad"], t["momentum"], t["lr"]) }
	t["accum"] = accelerated()
	velocity := t["accum"]
	if op.Bool("use_nesterov") {
		velocity = accelerated()
	}
	t["var"] = t["var"].plus(velocity)
}

func adagrad(t terms, op *ir.Op) {
	if op.Bool("update_slots") {
		t["accum"] = t["accum"].plus(t["grad"].squared())
	}
	scale := t["accum"].root()
	if epsilon, ok := t["epsilon"]; ok {
		scale = scale.plus(epsilon)
	}
	t.descend(t["grad"].times(t["lr"]).over(scale))
}

func adadelta(t terms, _ *ir.Op) {
	t["accum"] = t["accum"].decayed(t["rho"], t["grad"].squared())
	update := t["accum_update"].plus(t["epsilon"]).root().over(t["accum"].plus(t["epsilon"]).root()).times(t["grad"])
	t.descend(update.times(t["lr"]))
	t["accum_update"] = t["accum_update"].decayed(t["rho"], update.squared())
}

func adam(t terms, op *ir.Op) {
	t["m"], t["v"] = formulas.AdamMoments(t["m"], t["v"], t["grad"], t["beta1"].complement(), t["beta2"].complement())
	direction, variance := t["m"], t["v"]
	if op.Is(tf.ResourceApplyAdamWithAmsgrad) {
		t["vhat"] = t["vhat"].with(tf.Maximum, variance)
		variance = t["vhat"]
	} else if op.Bool("use_nesterov") {
		direction = direction.decayed(t["beta1"], t["grad"])
	}
	rate := formulas.AdamRate(t["lr"], t["beta1_power"].complement(), t["beta2_power"].complement())
	t["var"] = formulas.AdamStep(t["var"], direction, variance, rate, t["epsilon"])
}

func adaMax(t terms, _ *ir.Op) {
	t["m"] = t["m"].decayed(t["beta1"], t["grad"])
	t["v"] = t["v"].times(t["beta2"]).with(tf.Maximum, t["grad"].apply(tf.Abs))
	t.descend(t["lr"].over(t["beta1_power"].complement()).times(t["m"].over(t["v"].plus(t["epsilon"]))))
}

func rmsProp(t terms, op *ir.Op) {
	t["ms"] = t["ms"].decayed(t["rho"], t["grad"].squared())
	variance := t["ms"]
	if op.Is(tf.ResourceApplyCenteredRMSProp) {
		t["mg"] = t["mg"].decayed(t["rho"], t["grad"])
		variance = variance.minus(t["mg"].squared())
	}
	t["mom"] = t["mom"].times(t["momentum"]).plus(t["grad"].times(t["lr"]).over(variance.plus(t["epsilon"]).root()))
	t.descend(t["mom"])
}

func ftrl(t terms, op *ir.Op) {
	grad, two, exponent := t["grad"], t["lr"].number(2), t["lr_power"].apply(tf.Neg)
	if shrinkage, ok := t["l2_shrinkage"]; ok {
		grad = grad.plus(two.times(shrinkage).times(t["var"]))
	}
	before := t["accum"].with(tf.Pow, exponent)
	t["accum"] = t["accum"].plus(t["grad"].squared())
	after := t["accum"].with(tf.Pow, exponent)
	growth, l1, l2 := after.minus(before), t["l1"], two.times(t["l2"])
	if op.Bool("multiply_linear_by_lr") {
		grad, l1, l2 = grad.times(t["lr"]), l1.times(t["lr"]), l2.times(t["lr"])
	} else {
		growth, after = growth.over(t["lr"]), after.over(t["lr"])
	}
	t["linear"] = t["linear"].plus(grad.minus(growth.times(t["var"])))
	clipped := t["linear"].with(tf.Minimum, l1).with(tf.Maximum, l1.apply(tf.Neg))
	t["var"] = clipped.minus(t["linear"]).with(tf.DivNoNan, after.plus(l2))
}

// proximal takes a step, and then shrinks the variable towards zero.
func (t terms) proximal(rate, grad term) {
	moved, zero := t["var"].minus(grad.times(rate)), rate.number(0)
	size := moved.apply(tf.Abs).minus(rate.times(t["l1"].with(tf.Maximum, zero))).with(tf.Maximum, zero)
	t["var"] = moved.apply(tf.Sign).times(size).over(rate.number(1).plus(rate.times(t["l2"])))
}
