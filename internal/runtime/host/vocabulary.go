package host

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/vocabulary"
)

func init() { register(fillTableFromFile, tf.InitializeTableFromTextFileV2) }

func fillTableFromFile(c *Call) {
	file := vocabulary.Read(c.Context, c.Op, c.Files, c.In(1))
	c.fillTable(file.Keys(c.table().key.DType()), file.Values(c.table().value.DType()))
}
