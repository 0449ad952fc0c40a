package ir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Port is a named operand or result, or a run of them. The notation is:
//
//	x            one value of any type
//	x: T         one value; all ports with the variable T have the same elements
//	x: int32     one value with these elements: a dtype's name, resource or variant
//	x: N*T       a run of N values
//	x: Tout...   a run of values whose element types are listed by Tout
//	x...         a run of values of any types
//
// A variable is decided by an operand if one has it, and otherwise by the attribute of its name.
type Port struct {
	Name   string
	Type   string
	Count  string // The variable that gives the length of a run of like values.
	IsList bool
}

// IsRun reports whether the port stands for any number of values.
func (p Port) IsRun() bool { return p.IsList || p.Count != "" }

// ParsePorts reads the notation of Def.Ports.
func ParsePorts(text string) (inputs, outputs []Port) {
	before, after, _ := strings.Cut(text, "->")
	return parsePortList(before), parsePortList(after)
}

func parsePortList(text string) []Port {
	var ports []Port
	for item := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		if item == "" {
			continue
		}
		var port Port
		item, port.IsList = strings.CutSuffix(item, "...")
		port.Name, port.Type, _ = strings.Cut(item, ":")
		if count, typ, ok := strings.Cut(port.Type, "*"); ok {
			port.Count, port.Type = count, typ
		}
		ports = append(ports, port)
	}
	return ports
}

var elemByName = func() map[string]*Type {
	byName := map[string]*Type{"resource": Resource(), "variant": Variant()}
	for _, elem := range elemOfDType {
		if elem != nil {
			byName[elem.Describe()] = elem
		}
	}
	return byName
}()

// Inputs returns the operand ports.
func (d *Def) Inputs() []Port { return d.inputs }

// Outputs returns the result ports.
func (d *Def) Outputs() []Port { return d.outputs }

// Derived reports whether the operands determine the attribute of this name, so that an
// importer can drop it.
func (d *Def) Derived(attr string) bool {
	runs := 0
	for _, port := range d.inputs {
		if port.IsRun() {
			runs++
		}
	}
	return slices.ContainsFunc(d.inputs, func(port Port) bool {
		if port.IsRun() {
			return runs == 1 && (port.Count == attr || port.IsList && port.Type == attr)
		}
		return port.Type == attr
	})
}

// portSizes splits total values among ports. Runs that no attribute measures share the rest equally.
func (op *Op) portSizes(sizes []int, ports []Port, total int) []int {
	sizes, unsized := append(sizes, make([]int, len(ports))...), make([]int, 0, 2)
	for i, port := range ports {
		if port.IsRun() {
			unsized = append(unsized, i)
		} else {
			sizes[i] = 1
			total--
		}
	}
	if len(unsized) > 1 {
		unsized = slices.DeleteFunc(unsized, func(i int) bool {
			size, stated := op.statedSize(ports[i])
			sizes[i] = size
			total -= size
			return stated
		})
	}
	if total < 0 || total%max(len(unsized), 1) != 0 || len(unsized) == 0 && total != 0 {
		diag.Throwf("%s has %d operands and %d results, which does not fit (%s)",
			op.Def.ShortName(), len(op.operands), len(op.results), op.Def.Ports)
	}
	for _, i := range unsized {
		sizes[i] = total / len(unsized)
	}
	return sizes
}

func (op *Op) statedSize(port Port) (size int, stated bool) {
	if list, ok := op.Attr(port.Type).(List); ok && port.IsList {
		return len(list), true
	}
	if port.Count == "" || op.Attr(port.Count) == nil {
		return 0, false
	}
	size = op.Int(port.Count)
	diag.Require(size >= 0 && size <= maxRun,
		"attribute %q of %s is %d, outside 0 to %d", port.Count, op.Def.ShortName(), size, maxRun)
	return size, true
}

const maxRun = 1 << 20

func (op *Op) split(ports []Port, values []*Value) [][]*Value {
	return op.appendGroups(make([][]*Value, 0, fewPorts), ports, values)
}

// fewPorts is as many as nearly all ops have. Lists of them need no allocation.
const fewPorts = 8

func (op *Op) appendGroups(groups [][]*Value, ports []Port, values []*Value) [][]*Value {
	for _, size := range op.portSizes(make([]int, 0, fewPorts), ports, len(values)) {
		groups, values = append(groups, values[:size:size]), values[size:]
	}
	return groups
}

// Port returns the operands, or else the results, that a name stands for.
func (op *Op) Port(name string) []*Value {
	if i := slices.IndexFunc(op.Def.inputs, func(port Port) bool { return port.Name == name }); i >= 0 {
		return op.split(op.Def.inputs, op.operands)[i]
	}
	return op.ResultPort(name)
}

// ResultPort returns the results that a name stands for.
func (op *Op) ResultPort(name string) []*Value {
	i := slices.IndexFunc(op.Def.outputs, func(port Port) bool { return port.Name == name })
	diag.Require(i >= 0, "%s has no output named %q", op.Def.ShortName(), name)
	return op.split(op.Def.outputs, op.results)[i]
}

// StaticOperands returns the operands whose values must be known to compile the op.
func (op *Op) StaticOperands() []*Value {
	var values []*Value
	for _, name := range op.Def.Static {
		if op.Def.StaticIf == nil || op.Def.StaticIf(op, name) {
			values = append(values, op.Port(name)...)
		}
	}
	return values
}

// PortTypes returns the unranked result types that the ports imply for the op's operands and
// attributes. It reports false if some result port does not declare its type.
func (op *Op) PortTypes() (types []*Type, ok bool) {
	operands := op.split(op.Def.inputs, op.operands)
	operandsWith := func(matches func(Port) bool) ([]*Value, bool) {
		if i := slices.IndexFunc(op.Def.inputs, matches); i >= 0 {
			return operands[i], true
		}
		return nil, false
	}
	for _, port := range op.Def.outputs {
		if port.Type == "" {
			return nil, false
		}
		like, found := operandsWith(func(in Port) bool { return in.Type == port.Type })
		var elems []*Type
		switch {
		case port.IsList && found:
			for _, value := range like {
				elems = append(elems, value.Elem())
			}
		case port.IsList:
			elems = ListAttr[*Type](op, port.Type)
		case elemByName[port.Type] != nil:
			elems = []*Type{elemByName[port.Type]}
		case len(like) > 0:
			elems = []*Type{like[0].Elem()}
		default:
			elems = []*Type{AttrOf[*Type](op, port.Type)}
		}
		if port.Count != "" {
			count, stated := op.statedSize(port)
			if !stated {
				run, found := operandsWith(func(in Port) bool { return in.Count == port.Count })
				diag.Require(found, "%s needs the attribute %q", op.Def.ShortName(), port.Count)
				count = len(run)
			}
			elems = slices.Repeat(elems, count)
		}
		for _, elem := range elems {
			types = append(types, Unranked(elem))
		}
	}
	return types, true
}

// checkPorts throws unless the op's values fit its ports in number and in element type.
func (op *Op) checkPorts() {
	ports := append(append(make([]Port, 0, fewPorts), op.Def.inputs...), op.Def.outputs...)
	groups := op.appendGroups(op.split(op.Def.inputs, op.operands), op.Def.outputs, op.results)
	bound := map[string]*Type{}
	for i, port := range ports {
		if port.Type == "" || port.IsList {
			continue
		}
		want := bound[port.Type]
		for _, value := range groups[i] {
			if want == nil {
				want = cmp.Or(elemByName[port.Type], value.Elem())
				bound[port.Type] = want
			}
			unrelated := Join(want, value.Elem()) == nil && Refine(want, value.Elem()) == nil
			if unrelated && !quantizedAlike(want, value.Elem()) {
				diag.Throwf("%q of %s is %s, where %s is expected",
					port.Name, op.Def.ShortName(), value.Elem().Describe(), want.Describe())
			}
		}
	}
}

// quantizedAlike reports whether two quantized types differ at most in their scales and zero points.
func quantizedAlike(a, b *Type) bool {
	if a.quant == nil || b.quant == nil {
		return false
	}
	return a.quant.Storage == b.quant.Storage && a.quant.Expressed == b.quant.Expressed
}
