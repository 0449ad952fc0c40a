package tflite

import (
	"archive/zip"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

type reader struct {
	data    []byte
	codes   []table
	buffers []table
	names   []ir.Symbol // Of each subgraph's function.
	// constants lets subgraphs share the weights that the file shares.
	constants map[constantKey]*ir.Constant
	// budget bounds the work that tables can ask for by pointing at the same bytes many times.
	budget int
}

// Read returns the module that a file holds. Its constants share data, which must never change. Each
// subgraph is a function, and the regions of control flow call theirs.
func Read(data []byte) (m ir.Module, err error) {
	defer diag.Catch(&err)
	model := rootOf(data)
	version := scalar[uint32](model, modelVersion, 0)
	diag.Require(version == schemaVersion, "its schema has version %d, where lathe reads %d", version, schemaVersion)
	r := &reader{data: data, codes: model.children(modelCodes), buffers: model.children(modelBuffers), constants: map[constantKey]*ir.Constant{}, budget: len(data)}
	subgraphs := model.children(modelSubgraphs)
	diag.Require(len(subgraphs) > 0, "it has no subgraph")
	for i := range subgraphs {
		r.names = append(r.names, ir.Symbol("subgraph_"+strconv.Itoa(i)))
	}
	m = ir.NewModule()
	var graphs []*subgraphReader
	for i, subgraph := range subgraphs {
		graphs = append(graphs, r.subgraph(m, string(r.names[i]), subgraph))
	}
	signatures := model.children(modelSignatures)
	for _, signature := range signatures {
		g := item(graphs, int(scalar[uint32](signature, signatureSubgraph, 0)), "subgraph")
		g.export(m, signature.text(signatureKey), portsIn(signature.children(signatureInputs)), portsIn(signature.children(signatureOutputs)))
	}
	if g := graphs[0]; len(signatures) == 0 {
		g.export(m, "main", g.portsNamedByTensor(g.inputs), g.portsNamedByTensor(g.outputs))
	}
	r.readExtras(m, model)
	return m, nil
}

func (r *reader) spend(work int) {
	r.budget -= work
	diag.Require(r.budget >= 0, "its tables hold more than its bytes can")
}

// port is an input or an output of a signature.
type port struct {
	name   string
	tensor int
}

func portsIn(entries []table) []port {
	ports := make([]port, len(entries))
	for i, entry := range entries {
		ports[i] = port{entry.text(entryName), int(scalar[uint32](entry, entryIndex, 0))}
	}
	return ports
}

func (g *subgraphReader) portsNamedByTensor(tensors []int) []port {
	var ports []port
	for _, index := range tensors {
		named := port{cmp.Or(g.tensors[index].text(tensorName), "tensor"+strconv.Itoa(index)), index}
		if slices.Contains(ports, named) {
			continue
		}
		if slices.ContainsFunc(ports, func(p port) bool { return p.name == named.name }) {
			named.name += "_" + strconv.Itoa(index)
		}
		ports = append(ports, named)
	}
	return ports
}

// export adds a function that calls the subgraph, and whose arguments and results are ordered by name.
func (g *subgraphReader) export(m ir.Module, key string, inputs, outputs []port) {
	byName := func(a, b port) int { return cmp.Compare(a.name, b.name) }
	slices.SortStableFunc(inputs, byName)
	slices.SortStableFunc(outputs, byName)
	signature, block := saved.Signature{Key: key}, ir.NewBlock()
	args := make([]*ir.Value, len(g.inputs))
	statesRanks := slices.ContainsFunc(g.tensors, func(t table) bool { return scalar[int8](t, tensorHasRank, 0) != 0 })
	for _, input := range inputs {
		position := slices.Index(g.inputs, input.tensor)
		diag.Require(position >= 0, "the input %q of %q is no input of its subgraph", input.name, key)
		args[position] = block.AddArg(g.typeOf(g.tensors[input.tensor], !statesRanks))
		signature.Inputs = append(signature.Inputs, input.name)
	}
	diag.Require(!slices.Contains(args, nil), "the signature %q leaves out an input of its subgraph", key)
	b := ir.AtEnd(block, diag.Node(key))
	results := g.call(b, ir.Symbol(g.fn.Name()), args, g.fn.Type().Results())
	var returned []*ir.Value
	for _, output := range outputs {
		position := slices.Index(g.outputs, output.tensor)
		diag.Require(position >= 0, "the output %q of %q is no output of its subgraph", output.name, key)
		returned, signature.Outputs = append(returned, results[position]), append(signature.Outputs, output.name)
	}
	b.Create(ir.State{Def: ir.Return, Operands: returned})
	signature.Func = m.AddFunc(m.Symbols().Fresh(key), block)
	saved.Export(signature)
}

// stale names the metadata that speaks of one file's bytes, and would be false of any other.
var stale = []string{"min_runtime_version", "CONVERSION_METADATA", arenaEntry, "model_control_dependencies", tfl.PlacementEntry}

func (r *reader) readExtras(m ir.Module, model table) {
	metadata := ir.Attrs{}
	for _, entry := range portsIn(model.children(modelMetadata)) {
		if !slices.Contains(stale, entry.name) {
			r.spend(len(r.buffer(entry.tensor)))
			metadata[entry.name] = string(r.buffer(entry.tensor))
		}
	}
	if len(metadata) > 0 {
		m.SetAttr(tfl.Metadata, metadata)
	}
	archive, err := zip.NewReader(bytes.NewReader(r.data), int64(len(r.data)))
	if err != nil {
		return // Most models end with no archive.
	}
	attachments, left := ir.Attrs{}, int64(maxAttachments)
	for _, file := range archive.File {
		contents := diag.Must(io.ReadAll(io.LimitReader(diag.Must(file.Open()), left)))
		left -= int64(len(contents))
		diag.Require(left > 0, "the files attached to it hold more than %d MiB", maxAttachments>>20)
		attachments[file.Name] = string(contents)
	}
	m.SetAttr(tfl.Attachments, attachments)
}

const maxAttachments = 256 << 20

func (r *reader) buffer(index int) []byte {
	if index == 0 && len(r.buffers) == 0 {
		return nil
	}
	t := item(r.buffers, index, "buffer")
	if start, size := scalar[uint64](t, bufferOffset, 0), scalar[uint64](t, bufferSize, 0); start > 1 {
		t.require(min(start, 1<<62), min(size, 1<<62))
		return r.data[start:][:size]
	}
	return t.raw(bufferData, 1)
}
