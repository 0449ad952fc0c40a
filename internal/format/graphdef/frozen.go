package graphdef

import (
	"context"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

const (
	// SignatureKey is the key of a bare graph's one signature.
	SignatureKey = "serving_default"
	// tableInitializer is the name that tf.tables_initializer gives its node.
	tableInitializer = "init_all_tables"
)

// Frozen returns a module whose one signature feeds and fetches these tensors. By default they are the
// placeholders that the fetches need, and the outputs that nothing reads.
func Frozen(ctx context.Context, source *tfproto.Graph, feeds, fetches []string) (m ir.Module, err error) {
	defer diag.Catch(&err)
	im := diag.Must(NewImporter(ctx, source, nil))
	given := saved.Layout{Inputs: saved.PlacesOf(distinct(feeds)), Outputs: saved.PlacesOf(distinct(fetches))}
	inNameOrder := slices.IsSorted(feeds) && slices.IsSorted(fetches)
	if len(fetches) == 0 {
		fetches = im.graph.sinks()
	}
	for _, tensor := range slices.Concat(feeds, fetches) {
		if e, ok := im.graph.find(tensor); !ok || e.index == control {
			return m, diag.InvalidInput.Errorf("the graph has no tensor named %q", tensor).
				Fix("name a node, as in logits, or one of its outputs, as in split:1")
		}
	}
	if len(feeds) == 0 {
		feeds = im.placeholdersOf(fetches)
	}
	feeds = slices.Compact(slices.Sorted(slices.Values(feeds)))
	fetches = slices.Compact(slices.Sorted(slices.Values(fetches)))
	cut := Cut{Fetches: fetches}
	for _, tensor := range feeds {
		cut.Feeds = append(cut.Feeds, Feed{Tensor: tensor, Type: typeWithin(ctx, source, im.Node(tensor), tensor)})
	}
	fn := diag.Must(im.Import(SignatureKey, cut))
	saved.Export(saved.Signature{Key: SignatureKey, Func: fn, Inputs: feeds, Outputs: fetches})
	if !inNameOrder {
		saved.SetLayout(fn, given)
	}
	if im.Node(tableInitializer) != nil {
		initializer := diag.Must(im.Import(tableInitializer, Cut{Targets: []string{tableInitializer}}))
		saved.AddInitializer(im.Module, initializer)
	}
	return im.Finish(), nil
}

func distinct(names []string) (firsts []string) {
	for _, name := range names {
		if !slices.Contains(firsts, name) {
			firsts = append(firsts, name)
		}
	}
	return firsts
}

// typeWithin returns the type that the graph's placeholders imply for a tensor, or nil if they do not.
func typeWithin(ctx context.Context, source *tfproto.Graph, giver *tfproto.Node, tensor string) (typ *ir.Type) {
	if isPlaceholder(giver) {
		return nil
	}
	// The part before a cut is often cut off because it cannot be read.
	_ = diag.Attempt(diag.Location{}, func() {
		im, cut, facts := diag.Must(NewImporter(ctx, source, nil)), Cut{Fetches: []string{tensor}}, ir.NewFacts()
		for _, name := range im.placeholdersOf(cut.Fetches) {
			cut.Feeds = append(cut.Feeds, Feed{Tensor: name})
		}
		body := diag.Must(im.Import(SignatureKey, cut)).Body()
		for op := range body.Ops() {
			for i, inferred := range diag.Must(facts.Infer(op)) {
				op.Out(i).SetType(inferred)
			}
		}
		typ = body.Returned()[0].Type()
	})
	return typ
}

func (im *Importer) placeholdersOf(fetches []string) []string {
	b := im.newBody(im.graph, "")
	for _, fetch := range fetches {
		b.prune([]edge{im.graph.edge(fetch)})
	}
	var names []string
	for _, n := range b.nodes {
		if n != nil && isPlaceholder(n.Node) {
			names = append(names, n.Name)
		}
	}
	return names
}

// notResults are ops that a graph leaves unread without meaning them as outputs.
var notResults = []string{
	"NoOp", "Const", "Placeholder", "PlaceholderV2", "Switch", "Exit", "Assign", "Save", "SaveV2", "SaveSlices",
	"TPUCompilationResult",
}

// sinks returns the outputs of the nodes that nothing reads or waits for.
func (g *graph) sinks() []string {
	read := make([]bool, len(g.nodes))
	for _, n := range g.nodes {
		for _, input := range n.GetInput() {
			if e, ok := g.find(input); ok {
				read[e.node] = true
			}
		}
	}
	var names []string
	for i, n := range g.nodes {
		def, _ := definitionOf(n.GetOp())
		if read[i] || slices.Contains(notResults, n.GetOp()) || def.Registered() && len(def.Outputs()) == 0 {
			continue
		}
		names = append(names, n.Name)
		for index := 1; index < maxOutputs && portElem(n, def.Outputs(), index) != nil; index++ {
			names = append(names, n.Name+":"+strconv.Itoa(index))
		}
	}
	if len(names) == 0 {
		diag.Throw(diag.InvalidInput.Errorf("the graph has no output that nothing reads").
			Fix("name the outputs with --fetch"))
	}
	return names
}
