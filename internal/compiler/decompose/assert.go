package decompose

import (
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Asserts lets assertions join compiled code, which holds no strings.
var Asserts = &ir.Pass{
	Name: "simplify-asserts",
	Doc:  "Moves the constant text of each Assert into an attribute, and drops its other data.",
	Patterns: []ir.Pattern{{
		Name: "assert-message",
		On:   []*ir.Def{tf.Assert},
		Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
			return len(op.Operands()) > 1 && r.Update(op, func() {
				op.Attrs = ir.Attrs{"message": AssertMessage(op)}
				op.SetOperands(op.Operands()[:1])
			})
		},
	}},
}

// AssertMessage returns the message of a failed Assert. Data that is not constant text is left out.
func AssertMessage(op *ir.Op) string {
	if message, ok := op.Attr("message").(string); ok {
		return message
	}
	words := []string{"assertion failed"}
	for _, data := range op.Operands()[1:] {
		if constant := data.Constant(); constant != nil && data.Elem() == ir.String && constant.Small() {
			for _, text := range dense.Values[string](constant.Must()) {
				// TensorFlow's own assertions label each value with a text that ends in "=".
				if text = strings.Trim(text, " :"); text != "" && !strings.HasSuffix(text, "=") {
					words = append(words, text)
				}
			}
		}
	}
	return strings.Join(words, ": ")
}
