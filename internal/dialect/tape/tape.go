// Package tape defines the stack on which a loop or a branch leaves values for its gradient. A tape is a
// value: pushing gives a new one. Its entries may hold other tapes.
package tape

import "github.com/tensorlathe/lathe/internal/ir"

// Type is the type of a tape.
var Type = ir.Tensor(ir.Opaque("!lathe.tape"))

// The ops.
var (
	Empty = define("empty", "-> tape", "A tape with no entries.")
	Push  = define("push", "tape, values... -> pushed", "The tape with one more entry.")
	Pop   = define("pop", "tape -> rest, values...", "The last entry. An empty tape gives zeros, so that it is the gradient that changes nothing.")
	Holds = define("holds", "tape -> holds: bool", "Whether the tape has an entry.")
)

func define(name, ports, doc string) *ir.Def {
	return ir.Define(ir.Def{Name: "lathe.tape_" + name, Doc: doc, Ports: ports, Traits: ir.Pure | ir.Host})
}
