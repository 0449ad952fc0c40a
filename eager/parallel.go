package eager

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Parallel returns a device whose tensors have a part on each of some devices. An op, or a traced function,
// runs on all of them at once, each with its own parts. Closing the members is the caller's job.
func Parallel(members ...*Device) (*Device, error) {
	if len(members) == 0 || slices.ContainsFunc(members, func(d *Device) bool { return !d.valid() || d.trace != nil }) {
		return nil, diag.InvalidInput.Errorf("a parallel device needs one or more open devices")
	}
	return &Device{members: slices.Clone(members)}, nil
}

// Pack returns the tensor of a parallel device that has these parts: one on each member, in order, all of
// one dtype. Their shapes may differ.
func (d *Device) Pack(parts ...*Tensor) *Tensor {
	if d == nil || d.members == nil || len(parts) != len(d.members) {
		return failed(diag.InvalidInput.Errorf("%v cannot pack %d tensors: that needs a parallel device of as many", d, len(parts)))
	}
	for i, part := range parts {
		switch {
		case part.Err() != nil:
			return failed(part.Err())
		case part.device != d.members[i]:
			return failed(diag.InvalidInput.Errorf("part %d is not on member %[1]d of %v", i, d).Fix("move it with CopyTo"))
		case part.DType() != parts[0].DType() || part.DType() == 0 && ir.Join(part.typ(), parts[0].typ()) == nil:
			return failed(diag.InvalidInput.Errorf("part %d is %s, but the first is %s",
				i, part.typ().Describe(), parts[0].typ().Describe()))
		}
	}
	return &Tensor{device: d, parts: slices.Clone(parts)}
}

// Unpack returns the parts of a tensor on a parallel device, in the order of its members.
func (t *Tensor) Unpack() ([]*Tensor, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	if t.parts == nil {
		return nil, diag.InvalidInput.Errorf("%v is not a parallel device", t.device)
	}
	return slices.Clone(t.parts), nil
}

// AllSum returns the sum of the parts of a tensor on a parallel device, as every part.
func (t *Tensor) AllSum() *Tensor {
	parts, err := t.Unpack()
	if err != nil {
		return failed(err)
	}
	for i, part := range parts {
		parts[i] = part.CopyTo(t.device.members[0])
	}
	return AddN(parts).CopyTo(t.device)
}

// onMembers does the same on each member with its parts, and packs the results.
func (d *Device) onMembers(operands []*Tensor, do func(*Device, []*Tensor) ([]*Tensor, error)) ([]*Tensor, error) {
	results := make([][]*Tensor, len(d.members))
	var group errgroup.Group
	for i, member := range d.members {
		parts := make([]*Tensor, len(operands))
		for j, operand := range operands {
			parts[j] = operand.parts[i]
		}
		group.Go(func() (err error) {
			defer diag.InvalidInput.Catch(&err)
			results[i], err = do(member, parts)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(results, func(own []*Tensor) bool { return len(own) != len(results[0]) }) {
		return nil, diag.InvalidInput.Errorf("the members of %v give different numbers of results", d)
	}
	packed := make([]*Tensor, len(results[0]))
	for j := range packed {
		parts := make([]*Tensor, len(results))
		for i := range results {
			parts[i] = results[i][j]
		}
		if packed[j] = d.Pack(parts...); packed[j].err != nil {
			return nil, packed[j].err
		}
	}
	return packed, nil
}
