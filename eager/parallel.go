package eager

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Parallel returns a device whose tensors have a component on each of some devices. An op, or a traced function,
// runs on all of them at once, each with its own components. Closing the members is the caller's job.
func Parallel(members ...*Device) (*Device, error) {
	if len(members) == 0 || slices.ContainsFunc(members, func(d *Device) bool { return !d.valid() || d.trace != nil }) {
		return nil, diag.InvalidInput.Errorf("a parallel device needs one or more open devices")
	}
	return &Device{members: slices.Clone(members)}, nil
}

// Pack returns the tensor of a parallel device that has these components: one on each member, in order, all of
// one dtype. Their shapes may differ.
func (d *Device) Pack(components ...*Tensor) *Tensor {
	if d == nil || d.members == nil || len(components) != len(d.members) {
		return failed(diag.InvalidInput.Errorf("%v cannot pack %d tensors: that needs a parallel device of as many",
			d, len(components)))
	}
	for i, component := range components {
		switch {
		case component.Err() != nil:
			return failed(component.Err())
		case component.device != d.members[i]:
			return failed(diag.InvalidInput.Errorf("component %d is not on member %[1]d of %v", i, d).
				Fix("move it with CopyTo"))
		case !sameKind(component, components[0]):
			return failed(diag.InvalidInput.Errorf("component %d is %s, but the first is %s",
				i, component.typ().Describe(), components[0].typ().Describe()))
		}
	}
	return &Tensor{device: d, components: slices.Clone(components)}
}

// Unpack returns the components of a tensor on a parallel device, in the order of its members.
func (t *Tensor) Unpack() ([]*Tensor, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	if t.components == nil {
		return nil, diag.InvalidInput.Errorf("%v is not a parallel device", t.device)
	}
	return slices.Clone(t.components), nil
}

// AllSum returns the sum of the components of a tensor on a parallel device, as every component.
func (t *Tensor) AllSum() *Tensor {
	components, err := t.Unpack()
	if err != nil {
		return failed(err)
	}
	for i, component := range components {
		components[i] = component.CopyTo(t.device.members[0])
	}
	return AddN(components).CopyTo(t.device)
}

// onMembers does the same on each member with its components, and packs the results.
func (d *Device) onMembers(operands []*Tensor, do func(*Device, []*Tensor) ([]*Tensor, error)) ([]*Tensor, error) {
	results := make([][]*Tensor, len(d.members))
	var group errgroup.Group
	for i, member := range d.members {
		components := make([]*Tensor, len(operands))
		for j, operand := range operands {
			components[j] = operand.components[i]
		}
		group.Go(func() (err error) {
			defer diag.InvalidInput.Catch(&err)
			results[i], err = do(member, components)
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
		components := make([]*Tensor, len(results))
		for i := range results {
			components[i] = results[i][j]
		}
		if packed[j] = d.Pack(components...); packed[j].err != nil {
			return nil, packed[j].err
		}
	}
	return packed, nil
}

// sameKind reports whether two tensors have one dtype or, for resources and lists, compatible types.
func sameKind(a, b *Tensor) bool {
	return a.DType() == b.DType() && (a.DType() != 0 || ir.Join(a.typ(), b.typ()) != nil)
}
