package portable

import (
	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/tensor"
)

// transfer moves elements between a register and memory, where they lie stride apart.
type transfer func(f frame, r register, memory []byte, at, stride int)

type transfers struct{ load, store transfer }

var plainTransfers = map[tensor.DType]transfers{
	tensor.Bool:  {load[uint8, int64], store[uint8, int64]},
	tensor.Uint8: {load[uint8, int64], store[uint8, int64]}, tensor.Int8: {load[int8, int64], store[int8, int64]},
	tensor.Uint16: {load[uint16, int64], store[uint16, int64]}, tensor.Int16: {load[int16, int64], store[int16, int64]},
	tensor.Uint32: {load[uint32, int64], store[uint32, int64]}, tensor.Int32: {load[int32, int64], store[int32, int64]},
	tensor.Uint64: {load[int64, int64], store[int64, int64]}, tensor.Int64: {load[int64, int64], store[int64, int64]},
	tensor.Float32: {load[float32, float32], store[float32, float32]},
	tensor.Float64: {load[float64, float64], store[float64, float64]},
}

func transfersOf(dtype tensor.DType) transfers {
	if half := dtypes.HalfOf(dtype); half != nil {
		return transfers{load: loadHalves(half.Decode), store: storeHalves(half.Encode)}
	}
	return plainTransfers[dtype]
}

func load[M dense.Number, L lane](f frame, r register, memory []byte, at, stride int) {
	elements, lanes := dense.View[M](memory), read[L](f, r)
	for i := range lanes {
		lanes[i] = L(elements[at+i*stride])
	}
}

func store[M dense.Number, L lane](f frame, r register, memory []byte, at, stride int) {
	elements := dense.View[M](memory)
	for i, x := range read[L](f, r) {
		elements[at+i*stride] = M(x)
	}
}

func loadHalves(decode func(uint16) float32) transfer {
	return func(f frame, r register, memory []byte, at, stride int) {
		elements, lanes := dense.View[uint16](memory), read[float32](f, r)
		for i := range lanes {
			lanes[i] = decode(elements[at+i*stride])
		}
	}
}

func storeHalves(encode func(float64) uint16) transfer {
	return func(f frame, r register, memory []byte, at, stride int) {
		elements := dense.View[uint16](memory)
		for i, x := range read[float32](f, r) {
			elements[at+i*stride] = encode(float64(x))
		}
	}
}

func count(f frame, r register, _ []byte, at, stride int) {
	lanes := read[int64](f, r)
	for i := range lanes {
		lanes[i] = int64(at + i*stride)
	}
}

func (n *nest) loader(dst register, view, along int) instruction {
	if buffer := n.views[view].Buffer; buffer.Storage != plan.Counting {
		return n.transferring(transfersOf(buffer.Type).load, dst, view, along)
	}
	return n.transferring(count, dst, view, along)
}

func (n *nest) storer(view int, src register) instruction {
	return n.transferring(transfersOf(n.views[view].Buffer.Type).store, src, view, n.Outer-1)
}

func (n *nest) transferring(move transfer, r register, view, along int) instruction {
	ref, stride := n.refs[view], n.views[view].Strides[along]
	return func(f frame) { move(f, r, f.call.Bytes(ref), f.offsets[view], stride) }
}

// copier moves elements of any type, without looking at them.
func (n *nest) copier(to, from int) instruction {
	if n.views[from].Buffer.Storage == plan.Counting {
		r := n.newRegister()
		both := []instruction{n.loader(r, from, n.Outer-1), n.storer(to, r)}
		return func(f frame) { f.run(both) }
	}
	size := n.views[to].Buffer.Type.Size()
	toStep, fromStep := size*n.views[to].Strides[n.Outer-1], size*n.views[from].Strides[n.Outer-1]
	return func(f frame) {
		dst, src := f.call.Bytes(n.refs[to]), f.call.Bytes(n.refs[from])
		runs, length := f.count, size
		if toStep == size && fromStep == size {
			runs, length = 1, f.count*size
		}
		for i := range runs {
			copy(dst[size*f.offsets[to]+i*toStep:][:length], src[size*f.offsets[from]+i*fromStep:])
		}
	}
}

// scaledSums returns the inner loop of a matrix product: it adds rows of operand b to sum, each scaled
// by an element of operand a.
func scaledSums[T float32 | float64](n *nest, sum register, a, b int) func(frame, int) {
	last := len(n.Dims) - 1
	aStep, bStep, column := n.Operands[a].Strides[last], n.Operands[b].Strides[last], n.Operands[b].Strides[n.Outer-1]
	return func(f frame, length int) {
		out := read[T](f, sum)
		scales, rows := dense.View[T](f.call.Bytes(n.refs[a])), dense.View[T](f.call.Bytes(n.refs[b]))
		i, j, k := f.offsets[a], f.offsets[b], 0
		for ; column == 1 && k+4 <= length; i, j, k = i+4*aStep, j+4*bStep, k+4 {
			s0, s1, s2, s3 := scales[i], scales[i+aStep], scales[i+2*aStep], scales[i+3*aStep]
			r0, r1 := rows[j:][:len(out)], rows[j+bStep:][:len(out)]
			r2, r3 := rows[j+2*bStep:][:len(out)], rows[j+3*bStep:][:len(out)]
			for c := range out {
				out[c] += (s0*r0[c] + s1*r1[c]) + (s2*r2[c] + s3*r3[c])
			}
		}
		for ; k < length; i, j, k = i+aStep, j+bStep, k+1 {
			for c := range out {
				out[c] += scales[i] * rows[j+c*column]
			}
		}
	}
}
