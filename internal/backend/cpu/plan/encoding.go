package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Codec writes a plan as plain data, or reads one. A plan that is read must be verified, and its constants are
// only names with no contents. Plans with a Demand or an Evaluate cannot be written.
type Codec struct {
	*cache.Codec
	buffers   cache.Table[Buffer]
	exprs     cache.Table[Expr]
	constants cache.Table[ir.Constant]
}

// Plan codes a plan.
func (c *Codec) Plan(p *Plan) {
	diag.Require(p.Demand == nil, "a padded plan is not plain data")
	cache.List(c.Codec, &p.Steps, c.step)
}

// Constant codes a constant's identity.
func (c *Codec) Constant(constant **ir.Constant) {
	c.constants.Code(c.Codec, constant, func(*ir.Constant) {})
}

// Type codes the type of a static tensor.
func (c *Codec) Type(typ **ir.Type) {
	var dtype tensor.DType
	var shape []int
	if !c.Reading() {
		dtype, shape = (*typ).DType(), (*typ).Shape()
	}
	cache.Enum(c.Codec, &dtype)
	if c.Ints(&shape); c.Reading() {
		*typ = ir.Tensor(ir.ElemOf(dtype), shape...)
		diag.Require((*typ).Static(), "a plan has a dynamic shape")
	}
}

// codedStep is a step that is plain data.
type codedStep interface {
	Step
	code(*Codec)
}

func (c *Codec) step(step *Step) {
	kinds := []func(Step) (codedStep, bool){
		as[Nest], as[Strips], as[Attention], as[Move], as[Sort], as[Check], as[Control],
	}
	kind := 0
	if !c.Reading() {
		kind = slices.IndexFunc(kinds, func(as func(Step) (codedStep, bool)) bool {
			_, ok := as(*step)
			return ok
		})
	}
	c.Int(&kind)
	diag.Require(kind >= 0 && kind < len(kinds), "a step is not plain data")
	coded, _ := kinds[kind](*step)
	if coded.code(c); c.Reading() {
		*step = coded
	}
}

// as returns a step if it is a *T, or else a new one.
func as[T any, P interface {
	*T
	codedStep
}](step Step) (codedStep, bool) {
	if typed, ok := step.(P); ok {
		return typed, true
	}
	return P(new(T)), false
}

func (c *Codec) location(l *located) {
	c.Text(&l.loc.Node)
	c.Text(&l.loc.File)
	c.Int(&l.loc.Line, &l.loc.Column)
	cache.List(c.Codec, &l.loc.Fused, c.Text)
}

func (c *Codec) buffer(buffer **Buffer) {
	c.buffers.Code(c.Codec, buffer, func(b *Buffer) {
		cache.Enum(c.Codec, &b.Storage)
		cache.Enum(c.Codec, &b.Type)
		c.Int(&b.Place, &b.Count, &b.Next)
		f := &b.Frame
		c.Int(&f.Image, &f.Line, &f.Pixel, &f.Top, &f.Bottom, &f.Left, &f.Right)
		c.Constant(&b.Constant)
		isEncoded := b.Encoded != nil
		if c.Bool(&b.Nibbles, &isEncoded); isEncoded {
			c.encoded(&b.Encoded)
		}
	})
}

func (c *Codec) encoded(encoded **Encoded) {
	if c.Reading() {
		*encoded = &Encoded{}
	}
	e := *encoded
	c.buffer(&e.Stored)
	c.buffer(&e.Zeros)
	c.buffer(&e.Scales)
	c.Ints(&e.Sizes)
	c.Ints(&e.Strides)
}

func (c *Codec) view(v *View) {
	c.buffer(&v.Buffer)
	c.Int(&v.Offset)
	c.Ints(&v.Strides)
}

func (c *Codec) operator(op **ir.Def) {
	hasOp := *op != nil
	if c.Bool(&hasOp); hasOp {
		cache.OneOf(c.Codec, op, Operators)
	}
}

func (c *Codec) expr(expr **Expr) {
	c.exprs.Code(c.Codec, expr, func(e *Expr) {
		cache.Enum(c.Codec, &e.Kind)
		cache.Enum(c.Codec, &e.Type)
		c.Text((*string)(&e.Direction))
		c.Int(&e.Operand)
		c.Bool(&e.InRange)
		c.operator(&e.Op)
		cache.List(c.Codec, &e.Args, c.expr)
		if e.Kind == Literal {
			c.literal(e)
		}
	})
}

func (c *Codec) literal(e *Expr) {
	var data string
	if !c.Reading() {
		data = string(e.Value.Bytes())
	}
	if c.Text(&data); c.Reading() {
		e.Value = dense.Zeros(e.Type)
		copy(e.Value.Bytes(), data)
	}
}

func (n *Nest) code(c *Codec) {
	c.location(&n.located)
	c.Ints(&n.Dims)
	c.Int(&n.Outer)
	cache.List(c.Codec, &n.Operands, c.view)
	c.expr(&n.Term)
	c.operator(&n.Combine)
	c.view(&n.Store.View)
	c.expr(&n.Store.Value)
}

func (s *Strips) code(c *Codec) {
	c.location(&s.located)
	cache.List(c.Codec, &s.Outside, c.buffer)
	c.Int(&s.Written)
	diag.Require(s.Written >= 0 && s.Written <= len(s.Outside), "strips write what they lack")
	cache.List(c.Codec, &s.Shapes, c.inner)
	cache.List(c.Codec, &s.Strips, func(strip *Strip) {
		c.Int(&strip.Shape)
		c.Ints(&strip.Starts)
	})
}

func (c *Codec) inner(p **Plan) {
	if c.Reading() {
		*p = &Plan{}
	}
	c.Plan(*p)
}

func (m *Move) code(c *Codec) {
	c.location(&m.located)
	c.Ints(&m.Positions)
	c.Ints(&m.Box)
	c.view(&m.From)
	c.view(&m.To)
	c.Bool(&m.ShiftsTo, &m.Scatters)
	c.operator(&m.Combine)
	cache.List(c.Codec, &m.Starts, func(start *Start) {
		c.view(&start.Index)
		c.Int(&start.Limit, &start.Stride)
	})
}

func (c *Codec) spans(lists ...*[]Span) {
	for _, spans := range lists {
		cache.List(c.Codec, spans, func(span *Span) {
			c.buffer(&span.Buffer)
			c.Int(&span.Offset)
			c.Type(&span.Type)
		})
	}
}

func (c *Codec) whole(w *whole) {
	c.location(&w.located)
	c.spans(&w.Operands, &w.Results)
}

func (s *Sort) code(c *Codec) {
	c.whole(&s.whole)
	c.Bool(&s.Descending)
	c.Int(&s.Wanted)
}

func (s *Check) code(c *Codec) {
	c.whole(&s.whole)
	c.Text(&s.Message)
}

func (s *Control) code(c *Codec) {
	c.whole(&s.whole)
	cache.OneOf(c.Codec, &s.Def, []*ir.Def{stablehlo.While, stablehlo.If, stablehlo.Case})
	c.spans(&s.Alternates, &s.Condition)
	cache.List(c.Codec, &s.Regions, func(r *Region) {
		c.inner(&r.Plan)
		c.Ints(&r.Captures)
	})
}
