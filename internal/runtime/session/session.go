// Package session runs any subgraph of a SavedModel's graph, as TensorFlow's sessions do. The subgraphs share the
// variables and the tables.
package session

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
)

// keptSubgraphs bounds the combinations of feeds, fetches and targets that stay prepared.
const keptSubgraphs = 256

// Session is safe for concurrent use.
type Session struct {
	Graph *graphdef.Origin

	model     *runtime.Model
	subgraphs *lru.Cache[string, *runtime.Signature]
	attaching sync.Mutex
}

// Open loads a SavedModel with all its variables. With 0 threads it has GOMAXPROCS.
func Open(ctx context.Context, folder string, tags []string, threads int) (_ *Session, err error) {
	defer diag.Catch(&err)
	source := diag.Must(format.OpenPath(ctx, folder, format.Options{Tags: tags, Whole: true}))
	weights := runtime.NewWeights(source)
	defer func() { _ = weights.Release() }()
	if err := source.Detach(ctx); err != nil {
		return nil, err
	}
	diag.Require(source.Origin != nil, "%s is a %s, not a SavedModel", folder, source.Kind)
	config := runtime.Config{Threads: threads, Files: source.Files, Weights: weights}
	model := diag.Must(runtime.Load(ctx, source.Module, config))
	subgraphs := diag.Must(lru.New[string, *runtime.Signature](keptSubgraphs))
	return &Session{Graph: source.Origin, model: model, subgraphs: subgraphs}, nil
}

// Run runs what the fetched tensors and the target nodes need, given the fed tensors, and nothing else.
// If it fails, the variables are as they were.
func (s *Session) Run(
	ctx context.Context, feeds runtime.Tensors, fetches, targets []string,
) (_ runtime.Tensors, err error) {
	defer diag.Catch(&err)
	diag.Require(len(fetches)+len(targets) > 0, "there is nothing to fetch, and no node to run")
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return s.model.Call(ctx, s.subgraph(ctx, slices.Sorted(maps.Keys(feeds)), set(fetches), set(targets)), feeds)
}

func (s *Session) subgraph(ctx context.Context, feeds, fetches, targets []string) *runtime.Signature {
	key := fmt.Sprintf("%q%q%q", feeds, fetches, targets)
	if subgraph, ok := s.subgraphs.Get(key); ok {
		return subgraph
	}
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if subgraph, ok := s.subgraphs.Get(key); ok {
		return subgraph
	}
	subgraph, outdates, err := s.model.Attach(ctx, func(m ir.Module) saved.Signature {
		cut := graphdef.Cut{Fetches: fetches, Targets: targets, Known: s.Graph.Assets}
		for _, name := range feeds {
			cut.Feeds = append(cut.Feeds, graphdef.Feed{Tensor: name})
		}
		fn := diag.Must(s.Graph.Add(ctx, m, "run", cut))
		signature := saved.Signature{Key: "run", Func: fn, Inputs: feeds, Outputs: fetches}
		saved.Export(signature)
		return signature
	})
	if err != nil {
		diag.Throw(err)
	}
	if outdates {
		s.subgraphs.Purge()
	}
	s.subgraphs.Add(key, subgraph)
	return subgraph
}

// Close refuses further runs, and releases the threads once those in progress end.
func (s *Session) Close() error { return s.model.Close() }
