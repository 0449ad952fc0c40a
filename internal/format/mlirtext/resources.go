package mlirtext

import (
	"bytes"
	"encoding/hex"

	"github.com/tensorlathe/lathe/internal/ir"
)

// resourceAttr reads the rest of dense_resource<name> : type, whose elements stand at the end of the file.
// One that the file lacks, as when weights were elided, is kept as it is written.
func (p *parser) resourceAttr(start int) any {
	p.expect("<")
	name := p.name()
	p.expect(">")
	text := p.since(start)
	p.expect(":")
	typ := p.typ()
	const prefix = len("0x") + 8 // Four bytes give the alignment.
	if digits := p.resource(name); len(digits) >= prefix {
		if data, err := hex.DecodeString(digits[prefix:]); err == nil {
			if constant, err := RawConstant(typ, data); err == nil {
				p.spellings = append(p.spellings, ir.List{constant, text})
				return constant
			}
		}
	}
	return ir.Verbatim(text + " : " + typ.String())
}

// resourcesAttr is where a module that is read as a tool keeps the section, and how each constant named its part.
const resourcesAttr = "lathe.resources"

func (p *parser) keepResources(m ir.Module) {
	if p.section != "" {
		m.SetAttr(resourcesAttr, ir.Attrs{"section": p.section, "spellings": p.spellings})
	}
}

// useResources has the constants of a module's section printed by name, and returns the section.
func (p *printer) useResources(m ir.Module) string {
	kept, _ := m.Attrs[resourcesAttr].(ir.Attrs)
	spellings, _ := kept["spellings"].(ir.List)
	p.spellings = map[any]any{}
	for _, item := range spellings {
		if pair, _ := item.(ir.List); len(pair) == 2 {
			if constant, ok := pair[0].(*ir.Constant); ok {
				p.spellings[constant] = pair[1]
			}
		}
	}
	section, _ := kept["section"].(string)
	return section
}

func (p *parser) resource(name string) string {
	if p.resources == nil {
		p.resources = map[string]string{}
		if section := bytes.LastIndex(p.text, []byte("{-#")); section > p.pos {
			resume := p.pos
			p.pos = section + len("{-#")
			p.resourceEntries("#-}")
			p.section, p.pos = p.since(section)+"\n", resume
		}
	}
	return p.resources[name]
}

// resourceEntries reads name: value, where a value is a string, a word or more entries in braces.
func (p *parser) resourceEntries(end string) {
	defer p.nested()()
	p.list(end, func() {
		name := p.name()
		if p.expect(":"); p.accept("{") {
			p.resourceEntries("}")
		} else {
			p.resources[name] = p.name()
		}
	})
}
