package plan

import (
	"encoding/binary"
	"slices"
)

// Form describes all of a nest but its location, its constants' contents, the places and lengths of its other
// buffers, and its offsets in those that are not encoded.
func (n *Nest) Form() string {
	form := make([]byte, 0, 512)
	numbers := func(values ...int) { form = appendNumbers(form, values) }
	var exprs exprIndex
	exprs.visit(n.Store.Value)
	exprs.visit(n.Term)
	numbers(n.Outer, len(n.Operands), slices.Index(Operators, n.Combine), exprs.find(n.Store.Value), exprs.find(n.Term))
	numbers(n.Dims...)
	numbers(n.Variable...)

	seen := make([]*Buffer, 0, 16)
	var buffer func(*Buffer)
	buffer = func(b *Buffer) {
		if numbers(slices.Index(seen, b)); slices.Contains(seen, b) {
			return
		}
		if seen = append(seen, b); b == nil {
			numbers()
			return
		}
		numbers(bit(b.Storage == Constant), bit(b.Storage == Counting), int(b.Type), b.Next)
		if b.Storage == Constant {
			numbers(b.Count, bit(b.Nibbles), bit(b.Encoded != nil))
		}
		if e := b.Encoded; e != nil {
			buffer(e.Stored)
			buffer(e.Zeros)
			buffer(e.Scales)
			numbers(e.Sizes...)
			numbers(e.Strides...)
		}
	}
	for i := range len(n.Operands) + 1 {
		v := n.view(i)
		if buffer(v.Buffer); v.Buffer.Encoded != nil { // It decides where the blocks start.
			numbers(v.Offset)
		}
		numbers(v.Strides...)
	}
	for _, e := range exprs.list {
		numbers(int(e.Kind), int(e.Type), e.Operand, slices.Index(Operators, e.Op))
		numbers(bit(e.InRange), len(e.Direction), len(e.Args))
		form = append(form, e.Direction...)
		for _, arg := range e.Args {
			numbers(exprs.find(arg))
		}
		if e.Kind == Literal {
			form = append(form, e.Value.Bytes()...)
		}
	}
	return string(form)
}

func appendNumbers(form []byte, values []int) []byte {
	form = binary.AppendVarint(form, int64(len(values)))
	for _, value := range values {
		form = binary.AppendVarint(form, int64(value))
	}
	return form
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
