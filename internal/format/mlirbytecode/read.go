package mlirbytecode

import (
	"bytes"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Read decodes an artifact, and verifies it.
func Read(data []byte) (m ir.Module, err error) {
	defer diag.Catch(&err)
	diag.Require(Is(data), "it is not MLIR bytecode")
	c := &cursor{data, len(magic), len(data)}
	r := &reader{version: c.number()}
	if r.version > newestBytecode {
		return m, diag.Unsupported.Errorf("it is MLIR bytecode of version %d, and lathe reads up to %d",
			r.version, newestBytecode).
			Fix(exportOlder)
	}
	c.take(uint64(bytes.IndexByte(c.rest(), 0) + 1)) // The producer's name.
	sections := map[byte]*cursor{}
	for !c.done() {
		id, contents := c.section()
		sections[id] = contents
	}
	for _, id := range []byte{stringSection, dialectSection, entrySection, offsetSection, opSection} {
		diag.Require(sections[id] != nil, "it lacks section %d", id)
	}
	r.readStrings(sections[stringSection])
	r.readDialects(sections[dialectSection])
	r.readEntries(sections[offsetSection], sections[entrySection])
	if c := sections[propertySection]; c != nil {
		r.properties = listOf(c, c.blob)
	}
	top := r.block(sections[opSection], &scope{}).First()
	oneModule := top != nil && top.Next() == nil && top.Is(ir.ModuleOp) && len(top.Regions()) == 1
	diag.Require(oneModule, "it does not hold one module")
	top.Detach()
	return ir.Module{Op: top}, ir.Verify(ir.Module{Op: top})
}

const exportOlder = "serialize it for an older StableHLO, or print it as text"

type reader struct {
	version           uint64
	strings, dialects []string
	opNames           []string
	attrs, types      []*entry
	properties        []*cursor
	depth, weight     int
}

func (r *reader) string(c *cursor) string { return at(r.strings, c.number(), "string") }

// readStrings reads lengths, the last string's first, and then the strings with a zero after each.
func (r *reader) readStrings(c *cursor) {
	for _, length := range slices.Backward(listOf(c, c.number)) {
		r.strings = append(r.strings, string(bytes.TrimSuffix(c.take(length).rest(), []byte{0})))
	}
}

// flaggedFrom reads a number that has had a flag since some version.
func (r *reader) flaggedFrom(version uint64, c *cursor) (uint64, bool) {
	if r.version < version {
		return c.number(), false
	}
	return c.flagged()
}

func (r *reader) readDialects(c *cursor) {
	r.dialects = listOf(c, func() string {
		name, versioned := r.flaggedFrom(withDialectVersions, c)
		if versioned {
			c.section()
		}
		return at(r.strings, name, "string")
	})
	uses := func(dialect string) bool { return slices.Contains(r.dialects, dialect) }
	if uses("stablehlo") || uses("func") || uses("tf") {
		diag.Throw(diag.Unsupported.Errorf("it is MLIR bytecode, but not a portable artifact").
			Fix("serialize it with serialize_portable_artifact or jax.export, or print it as text"))
	}
	if r.version >= withoutArgLocations {
		c.number() // How many names follow.
	}
	for !c.done() {
		dialect := at(r.dialects, c.number(), "dialect")
		for range c.count() {
			name, _ := r.flaggedFrom(withProperties, c)
			r.opNames = append(r.opNames, dialect+"."+at(r.strings, name, "string"))
		}
	}
}

func (r *reader) readEntries(offsets, data *cursor) {
	attrs, types := offsets.count(), offsets.count()
	var entries []*entry
	for !offsets.done() {
		dialect := at(r.dialects, offsets.number(), "dialect")
		for range offsets.count() {
			size, binary := offsets.flagged()
			entries = append(entries, &entry{dialect: dialect, binary: binary, contents: *data.take(size)})
		}
	}
	diag.Require(len(entries) == attrs+types,
		"it lists %d attributes and types, but claims %d", len(entries), attrs+types)
	r.attrs, r.types = entries[:attrs], entries[attrs:]
}

// maxNesting bounds regions, types and attributes within one another, and so the reader's stack.
const maxNesting = 256

func (r *reader) nested() (leave func()) {
	r.depth++
	diag.Limit.Require(r.depth <= maxNesting, "it nests more than %d levels deep", maxNesting)
	return func() { r.depth-- }
}

// scope numbers the values of a region, from first on, after those of the regions around it.
type scope struct {
	outer        *scope
	first, count int
	values       []*ir.Value
}

func (s *scope) value(number uint64) *ir.Value {
	for s.outer != nil && number < uint64(s.first) {
		s = s.outer
	}
	return at(s.values, number-uint64(s.first), "value")
}

func (r *reader) region(c *cursor, outer *scope) *ir.Block {
	defer r.nested()()
	blocks := c.count()
	if blocks == 0 {
		return ir.NewBlock()
	}
	diag.Unsupported.Require(blocks == 1, "regions of several blocks are not supported")
	return r.block(c, &scope{outer: outer, first: outer.first + outer.count, count: c.count()})
}

func (r *reader) block(c *cursor, s *scope) *ir.Block {
	block := ir.NewBlock()
	ops, hasArgs := c.flagged()
	if hasArgs {
		for range c.count() {
			typ, located := r.flaggedFrom(withoutArgLocations, c)
			if located || r.version < withoutArgLocations {
				c.number()
			}
			s.values = append(s.values, block.AddArg(r.typeAt(typ)))
		}
		if r.version >= withUseOrders && c.byte() != 0 {
			skipUseOrders(c, len(block.Args()))
		}
	}
	for range c.bounded(ops) {
		op := r.op(c, s)
		s.values = append(s.values, op.Results()...)
		block.Insert(op, nil)
	}
	return block
}

func skipUseOrders(c *cursor, values int) {
	orders := 1
	if values > 1 {
		orders = c.count()
	}
	for range orders {
		if values > 1 {
			c.number()
		}
		uses, _ := c.flagged()
		for range c.bounded(uses) {
			c.number()
		}
	}
}

func (r *reader) op(c *cursor, s *scope) *ir.Op {
	name, parts := at(r.opNames, c.number(), "op name"), c.byte()
	state := ir.State{Loc: r.location(c.number()), Attrs: ir.Attrs{}}
	if parts&hasAttrs != 0 {
		state.Attrs = as[ir.Attrs](r.attr(c)).Without()
	}
	if parts&hasProperties != 0 {
		r.readProperties(*at(r.properties, c.number(), "property list"), name, state.Attrs)
	}
	if parts&hasResults != 0 {
		state.Results = r.typeList(c)
	}
	if parts&hasOperands != 0 {
		state.Operands = listOf(c, func() *ir.Value { return s.value(c.number()) })
	}
	diag.Unsupported.Require(parts&hasSuccessors == 0, "branches between blocks are not supported")
	if parts&hasUseOrders != 0 {
		skipUseOrders(c, len(state.Results))
	}
	if parts&hasRegions != 0 {
		count, isolated := c.flagged()
		if isolated {
			if s = (&scope{}); r.version >= withRegionSections {
				_, c = c.section()
			}
		}
		for range c.bounded(count) {
			state.Regions = append(state.Regions, r.region(c, s))
		}
	}
	return unversioned(name, state)
}

// readProperties reads the attributes that an op's definition names, which stand in the order of their names.
// Those of other dialects' ops are left unread: their order is not known.
func (r *reader) readProperties(c cursor, op string, attrs ir.Attrs) {
	if op == ir.ModuleOp.Name {
		if name, present := c.flagged(); present {
			attrs["sym_name"] = r.attrAt(name)
		}
	} else if version, ok := versionNamed(op); ok {
		for _, name := range version.attrs {
			attrs[name] = r.attr(&c)
		}
	}
}
