package bundle

import (
	"encoding/binary"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
)

// IsV1 reports whether a file that is not an index is a checkpoint in TensorFlow's first format: one table
// that holds the tensors themselves.
func IsV1(file *files.File) bool {
	var magic [8]byte
	n, _ := file.ReadAt(magic[:], file.Size()-int64(len(magic)))
	return n == len(magic) && binary.LittleEndian.Uint64(magic[:]) == tableMagic
}

// RefuseV1 returns the refusal of such a checkpoint.
func RefuseV1(name string) error {
	return diag.Unsupported.Errorf("%s is a V1 checkpoint, the format before TensorFlow 0.12, "+
		"and holds weights but no program", name).
		Fix("read it with tf.train.load_checkpoint, or restore it into its graph and export a SavedModel")
}
