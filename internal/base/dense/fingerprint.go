package dense

import (
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
)

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// Fingerprint returns a short text that stands for some bytes within this process. With seeds that no
// model can know, its 128 bits tell any two apart.
func Fingerprint(data []byte) string {
	var sum [16]byte
	binary.LittleEndian.PutUint64(sum[:], maphash.Bytes(seeds[0], data))
	binary.LittleEndian.PutUint64(sum[8:], maphash.Bytes(seeds[1], data))
	return hex.EncodeToString(sum[:])
}
