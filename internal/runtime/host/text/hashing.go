package text

import (
	"encoding/binary"

	"github.com/dchest/siphash"
	"github.com/dgryski/go-farm"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

var hashingKernels = host.Table{
	host.Bind(func(c *host.Call) { intoBuckets(c, murmur) }, tf.StringToHashBucket),
	host.Bind(func(c *host.Call) { intoBuckets(c, farm.Fingerprint64) }, tf.StringToHashBucketFast),
	host.Bind(func(c *host.Call) { intoBuckets(c, keyedHash(c.Op.Ints("key"))) }, tf.StringToHashBucketStrong),
}

type hashFunc func([]byte) uint64

func intoBuckets(c *host.Call, hash hashFunc) {
	buckets := c.Op.Int("num_buckets")
	diag.Require(buckets > 0, "num_buckets must be positive, but is %d", buckets)
	mapStrings(c, func(text string) int64 { return int64(hash([]byte(text)) % uint64(buckets)) })
}

func keyedHash(key []int) hashFunc {
	diag.Require(len(key) == 2, "a hash key must be two integers")
	return func(data []byte) uint64 { return siphash.Hash(uint64(key[0]), uint64(key[1]), data) }
}

const murmurFactor uint64 = 0xc6a4a7935bd1e995

func shiftMix(x uint64) uint64 { return x ^ x>>47 }

func murmurStep(hash, word uint64) uint64 {
	return (hash ^ shiftMix(word*murmurFactor)*murmurFactor) * murmurFactor
}
func murmurEnd(hash uint64) uint64 { return shiftMix(shiftMix(hash) * murmurFactor) }

// murmur is MurmurHash64A with TensorFlow's seed.
func murmur(data []byte) uint64 {
	hash := 0xDECAFCAFFE ^ uint64(len(data))*murmurFactor
	for ; len(data) >= 8; data = data[8:] {
		hash = murmurStep(hash, binary.LittleEndian.Uint64(data))
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * murmurFactor
	}
	return murmurEnd(hash)
}

// chain makes one hash of two.
func chain(first, second uint64) uint64 { return murmurEnd(murmurStep(first^murmurFactor, second)) }
