package training

import "github.com/tensorlathe/lathe/internal/ir"

// TapeType is the type of the stack on which a loop or a branch saves values for its gradient. A tape is a
// value: pushing gives a new one. Its entries may hold other tapes.
var TapeType = ir.Tensor(ir.Opaque("!lathe.tape"))

// The ops.
var (
	TapeEmpty = defineTapeOp("empty", "-> tape", "A tape with no entries.")
	TapePush  = defineTapeOp("push", "tape, values... -> pushed", "The tape with one more entry.")
	TapePop   = defineTapeOp("pop", "tape -> rest, values...",
		"The last entry. An empty tape gives zeros, so that it is the gradient that changes nothing.")
	TapeHolds = defineTapeOp("holds", "tape -> holds: bool", "Whether the tape has an entry.")
)

func defineTapeOp(name, ports, doc string) *ir.Def {
	return ir.Define(ir.Def{Name: "lathe.tape_" + name, Doc: doc, Ports: ports, Traits: ir.Pure | ir.Host})
}
