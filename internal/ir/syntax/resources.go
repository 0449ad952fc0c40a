package syntax

import (
	"bytes"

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
	blob, ok := p.resource(name)
	const prefix = len("0x") + 8 // Four bytes give the alignment.
	if !ok || !typ.Static() || typ.DType() == 0 || len(blob.text) < prefix {
		return ir.Verbatim(text + " : " + typ.String())
	}
	blob.text = "0x" + blob.text[prefix:]
	return p.blob(blob, typ)
}

func (p *parser) resource(name string) (literal, bool) {
	if p.resources == nil {
		p.resources = map[string]literal{}
		if section := bytes.LastIndex(p.text, []byte("{-#")); section > p.pos {
			resume := p.pos
			p.pos = section + len("{-#")
			p.resourceEntries("#-}")
			p.pos = resume
		}
	}
	blob, ok := p.resources[name]
	return blob, ok
}

// resourceEntries reads name: value, where a value is a string, a word or more entries in braces.
func (p *parser) resourceEntries(end string) {
	defer p.nested()()
	p.list(end, func() {
		name := p.name()
		if p.expect(":"); p.accept("{") {
			p.resourceEntries("}")
		} else {
			p.resources[name] = literal{p.here(), p.name()}
		}
	})
}
