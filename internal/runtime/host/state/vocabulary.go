package state

import (
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/vocabulary"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

var vocabularyKernels = host.Table{
	host.Bind(fillTableFromFile, tf.InitializeTableFromTextFileV2),
}

func fillTableFromFile(c *host.Call) {
	file := vocabulary.Read(c.Context, c.Op, c.Files, c.In(1))
	fillTable(c, file.Keys(tableOperand(c).key.DType()), file.Values(tableOperand(c).value.DType()))
}
