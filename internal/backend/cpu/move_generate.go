package cpu

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// generate writes the kernel of a move. Its arguments are a count of boxes and a pointer for each view.
// Indices are read one at a time: the instructions that gather a vector are no faster on many processors.
func (m moveLoops) generate(b *vec.Builder) {
	at := make([]vec.S, len(m.views))
	for i := range at {
		at[i] = b.Arg(1 + i)
	}
	placers := make([]placer, len(m.Starts))
	for i, start := range m.Starts {
		stride := start.Stride * m.To.Buffer.Type.Size()
		placers[i] = placer{Start: start, limit: b.Scalar(start.Limit), stride: b.Scalar(stride)}
	}
	b.Loop(b.Arg(0), func() {
		ends := [...]vec.S{moveTo: at[moveTo], moveFrom: at[moveFrom]}
		shifted := &ends[moveFrom]
		if m.ShiftsTo {
			shifted = &ends[moveTo]
		}
		var inside vec.S
		for i, p := range placers {
			index := p.load(b, at[moveIndices+i])
			if !m.Scatters {
				index = p.clamped(b, index)
			} else if i == 0 {
				inside = p.admits(b, index)
			} else {
				inside = b.ScalarOp(vec.OpProduct, inside, p.admits(b, index))
			}
			*shifted = b.Sum(*shifted, b.ScalarOp(vec.OpProduct, index, p.stride))
		}
		copyBox := func() { m.copyBox(b, ends[moveTo], ends[moveFrom], m.box) }
		if inside != 0 {
			b.Loop(inside, copyBox)
		} else {
			copyBox()
		}
		for i, view := range m.views {
			b.Advance(at[i], view.Strides[m.runLoop()])
		}
	})
}

// placer is a start whose numbers are in registers.
type placer struct {
	plan.Start
	limit, stride vec.S
}

func (p placer) load(b *vec.Builder, at vec.S) vec.S {
	dtype := p.Index.Buffer.Type
	access := vec.Access{Lanes: 1, Size: int32(dtype.Size())}
	if isSigned(dtype) {
		access.Format = vec.Signed
	}
	return b.LoadScalar(at, access)
}

func (p placer) clamped(b *vec.Builder, index vec.S) vec.S {
	if isSigned(p.Index.Buffer.Type) {
		index = b.ScalarOp(vec.OpGreatest, index, b.Scalar(0))
	}
	return b.ScalarOp(vec.OpLeastUnsigned, index, p.limit)
}

// admits returns 1 for an index that is in range, and else 0.
func (p placer) admits(b *vec.Builder, index vec.S) vec.S {
	return b.ScalarOp(vec.OpAtMostUnsigned, index, p.limit)
}

// copyBox emits the loops from one level inwards. It leaves the pointers as they are.
func (m moveLoops) copyBox(b *vec.Builder, to, from vec.S, level int) {
	l := line{
		count: m.dims[level], size: m.To.Buffer.Type.Size(), dtype: m.To.Buffer.Type, combine: m.Combine,
		toStep: m.views[moveTo].Strides[level], fromStep: m.views[moveFrom].Strides[level],
	}
	if level == len(m.dims)-1 {
		l.copy(b, to, from)
		return
	}
	l.repeat(b, l.count, 1, to, from, func(to, from vec.S) { m.copyBox(b, to, from, level+1) })
}

// line is the last loop of a box. Its steps count bytes.
type line struct {
	count, size      int
	toStep, fromStep int
	dtype            tensor.DType
	combine          *ir.Def // Or nil.
}

// repeat emits a loop whose body takes some elements, and returns the pointers past them all.
func (l line) repeat(b *vec.Builder, times, elements int, to, from vec.S, body func(to, from vec.S)) (_, _ vec.S) {
	if times == 0 {
		return to, from
	}
	to, from = b.Offset(to, 0), b.Offset(from, 0)
	b.Times(times, func() {
		body(to, from)
		b.Advance(to, elements*l.toStep)
		b.Advance(from, elements*l.fromStep)
	})
	return to, from
}

func (l line) copy(b *vec.Builder, to, from vec.S) {
	const word, unrolled = 4, 4
	adjacent := l.count == 1 || l.toStep == l.size && l.fromStep == l.size
	if bytes := l.count * l.size; adjacent && bytes%word == 0 && l.combine == nil {
		l = line{count: bytes / word, size: word, toStep: word, fromStep: word}
	}
	lanes := b.Lanes
	if !vec.Reaches(l.toStep, lanes) || !vec.Reaches(l.fromStep, lanes) {
		lanes = 1
	}
	some := func(to, from vec.S, count int) {
		for first := 0; first < count; first += lanes {
			l.copyVector(b, to, from, first, min(lanes, count-first))
		}
	}
	each := unrolled * lanes
	to, from = l.repeat(b, l.count/each, each, to, from, func(to, from vec.S) { some(to, from, each) })
	some(to, from, l.count%each)
}

// copyVector takes elements that are wider than a lane a word at a time.
func (l line) copyVector(b *vec.Builder, to, from vec.S, first, lanes int) {
	if l.combine != nil {
		l.combineVector(b, to, from, first, lanes)
		return
	}
	size := min(l.size, 4)
	target, source := vec.Strided(lanes, size, l.toStep), vec.Strided(lanes, size, l.fromStep)
	for part := 0; part < l.size; part += size {
		v := b.Load(from, first*l.fromStep+part, source)
		b.Store(to, first*l.toStep+part, target, v)
	}
}

func (l line) combineVector(b *vec.Builder, to, from vec.S, first, lanes int) {
	target := address{base: to, offset: first * l.toStep, Access: vec.Strided(lanes, l.size, l.toStep)}
	source := address{base: from, offset: first * l.fromStep, Access: vec.Strided(lanes, l.size, l.fromStep)}
	target.Format, source.Format = formatOf(l.dtype), formatOf(l.dtype)
	operand := &plan.Expr{Kind: plan.Load, Type: l.dtype}
	combined := &plan.Expr{Kind: plan.Apply, Type: l.dtype, Op: l.combine, Args: []*plan.Expr{operand, operand}}
	both := [3]value{target.load(b, l.dtype), source.load(b, l.dtype)}
	target.store(b, l.dtype, emitterFor(combined)(b, both, lanes))
}
