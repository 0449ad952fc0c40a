package mlirtext

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

func init() {
	forms["tf_device.return"] = form{parse: parseReturn}
	forms["tf_device.replicate"] = form{parse: parseReplicate}
	forms["tf_device.send"] = form{parse: parseTransfer("dst_host")}
	forms["tf_device.receive"] = form{parse: parseTransfer("src_host")}
	forms["tf_device.remote_run"] = form{parse: func(p *parser, state *ir.State) {
		host := p.quoted()
		parseCall(p, state)
		state.Attrs["host"] = host
	}}
}

// parseReplicate reads ([%a, %b] as %each: type, %packed as %shared: type) {n = 2 : i32} { ... }.
// Replicated inputs come before packed ones, in whatever order they are written.
func parseReplicate(p *parser, state *ir.State) {
	var replicated, packed []*ir.Value
	var replicatedArgs, packedArgs []argument
	if p.accept("(") {
		p.list(")", func() {
			if p.peek() == '[' {
				replicated = append(replicated, bracketed(p, p.operand)...)
				p.expect("as")
				replicatedArgs = append(replicatedArgs, p.argument())
			} else {
				packed = append(packed, p.operand())
				p.expect("as")
				packedArgs = append(packedArgs, p.argument())
			}
		})
	}
	start := p.here()
	p.dictionary(state.Attrs)
	n, _ := state.Attrs["n"].(ir.Number)
	if n.Int < 1 || n.Int > tfgraph.MostReplicas || len(replicated) != int(n.Int)*len(replicatedArgs) {
		p.failAt(start, "replicate needs the number of replicas as n = 2 : i32, and as many values in each list")
	}
	state.Attrs["operandSegmentSizes"] = segmentSizes(len(replicated), len(packed))
	body := terminated(p.region(state.Def, append(replicatedArgs, packedArgs...)), "tf_device.return", state)
	state.Operands, state.Regions = append(replicated, packed...), []*ir.Block{body}
	for _, returned := range body.Returned() {
		state.Results = append(state.Results, slices.Repeat([]*ir.Type{returned.Type()}, int(n.Int))...)
	}
}

func segmentSizes(first, second int) ir.Verbatim {
	return ir.Verbatim(fmt.Sprintf("array<i32: %d, %d>", first, second))
}

// parseTransfer reads %value "key" "host" : type. An op with no value gives one.
func parseTransfer(host string) func(*parser, *ir.State) {
	return func(p *parser, state *ir.State) {
		p.operands(state)
		state.Attrs["key"] = p.quoted()
		state.Attrs[host] = p.quoted()
		p.optionalDictionary(state.Attrs)
		p.expect(":")
		if typ := p.typ(); len(state.Operands) == 0 {
			state.Results = []*ir.Type{typ}
		}
	}
}
