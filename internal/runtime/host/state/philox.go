package state

import (
	"math"
	"math/bits"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/tensor"
)

// philox is the generator Philox 4x32-10 of Salmon and others, which is TensorFlow's. Each value of its
// counter gives a block of four words.
type philox struct {
	key     uint64
	counter [2]uint64
	block   [4]uint32
	left    int
}

// seededPhilox scrambles a seed as TensorFlow's stateless ops do.
func seededPhilox(first, second uint64) philox {
	mixer := philox{key: 0x02461e29_3ec8f720, counter: [2]uint64{first, second}}
	key := mixer.uint64()
	return philox{key: key, counter: [2]uint64{0, mixer.uint64()}}
}

// skipped returns the generator as it is after so many more blocks.
func (p *philox) skipped(blocks uint64) philox {
	low, carry := bits.Add64(p.counter[0], blocks, 0)
	return philox{key: p.key, counter: [2]uint64{low, p.counter[1] + carry}}
}

func (p *philox) uint32() uint32 {
	if p.left == 0 {
		low, high := p.counter[0], p.counter[1]
		x := [4]uint32{uint32(low), uint32(low >> 32), uint32(high), uint32(high >> 32)}
		key0, key1 := uint32(p.key), uint32(p.key>>32)
		for range 10 {
			high0, low0 := bits.Mul32(0xD2511F53, x[0])
			high1, low1 := bits.Mul32(0xCD9E8D57, x[2])
			x = [4]uint32{high1 ^ x[1] ^ key0, low1, high0 ^ x[3] ^ key1, low0}
			key0, key1 = key0+0x9E3779B9, key1+0xBB67AE85
		}
		*p = p.skipped(1)
		p.block, p.left = x, len(x)
	}
	p.left--
	return p.block[len(p.block)-1-p.left]
}

func (p *philox) uint64() uint64 {
	low := p.uint32()
	return uint64(p.uint32())<<32 | uint64(low)
}

// bits returns random bits for an integer of a dtype.
func (p *philox) bits(dtype tensor.DType) uint64 {
	if dtype.Size() == 8 {
		return p.uint64()
	}
	return uint64(p.uint32())
}

// uniform returns a float from 0 up to 1, with a random bit for each that a dtype stores after the point.
func (p *philox) uniform(dtype tensor.DType) float64 {
	word, kept := uint64(p.uint32()), dtypes.Tensor[dtype].Mantissa
	if kept > 32 {
		word = word<<32 | uint64(p.uint32())
	}
	return float64(word&(1<<kept-1)) / float64(uint64(1)<<kept)
}

// normals returns two standard normal floats, by the method of Box and Muller.
func (p *philox) normals(dtype tensor.DType) [2]float64 {
	if dtype != tensor.Float64 {
		dtype = tensor.Float32
	}
	radius, angle := math.Sqrt(-2*math.Log(max(p.uniform(dtype), 1e-7))), 2*math.Pi*p.uniform(dtype)
	if dtype == tensor.Float32 {
		angle = float64(float32(angle))
	}
	sin, cos := math.Sincos(angle)
	return [2]float64{radius * sin, radius * cos}
}
