// Package session runs any part of a SavedModel's graph, as TensorFlow's sessions do. The parts share the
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
	"github.com/tensorlathe/lathe/tensor"
)

// keptParts bounds the combinations of feeds, fetches and targets that stay prepared.
const keptParts = 256

// Session is safe for concurrent use.
type Session struct {
	Graph *graphdef.Origin

	model     *runtime.Model
	parts     *lru.Cache[string, *runtime.Signature]
	attaching sync.Mutex
}

// Open loads a SavedModel with all its variables. With 0 threads it has GOMAXPROCS.
func Open(ctx context.Context, folder string, tags []string, threads int) (_ *Session, err error) {
	defer diag.Catch(&err)
	source := diag.Must(format.OpenPath(ctx, folder, format.Options{Tags: tags, Whole: true}))
	if err := source.Detach(ctx); err != nil {
		return nil, err
	}
	diag.Require(source.Origin != nil, "%s is a %s, not a SavedModel", folder, source.Kind)
	model := diag.Must(runtime.Load(ctx, source.Module, runtime.Config{Threads: threads, Files: source.Files}))
	return &Session{Graph: source.Origin, model: model, parts: diag.Must(lru.New[string, *runtime.Signature](keptParts))}, nil
}

// Run runs what the fetched tensors and the target nodes need, given the fed tensors, and nothing else.
// If it fails, the variables are as they were.
func (s *Session) Run(ctx context.Context, feeds map[string]*tensor.Tensor, fetches, targets []string) (_ map[string]*tensor.Tensor, err error) {
	defer diag.Catch(&err)
	diag.Require(len(fetches)+len(targets) > 0, "there is nothing to fetch, and no node to run")
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return s.model.Call(ctx, s.part(ctx, slices.Sorted(maps.Keys(feeds)), set(fetches), set(targets)), feeds)
}

func (s *Session) part(ctx context.Context, feeds, fetches, targets []string) *runtime.Signature {
	key := fmt.Sprintf("%q%q%q", feeds, fetches, targets)
	if part, ok := s.parts.Get(key); ok {
		return part
	}
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if part, ok := s.parts.Get(key); ok {
		return part
	}
	part, outdates, err := s.model.Attach(ctx, func(m ir.Module) saved.Signature {
		cut := graphdef.Cut{Fetches: fetches, Targets: targets, Known: s.Graph.Assets}
		for _, name := range feeds {
			cut.Feeds = append(cut.Feeds, graphdef.Feed{Tensor: name})
		}
		signature := saved.Signature{Key: "run", Func: diag.Must(s.Graph.Add(ctx, m, "run", cut)), Inputs: feeds, Outputs: fetches}
		saved.Export(signature)
		return signature
	})
	if err != nil {
		diag.Throw(err)
	}
	if outdates {
		s.parts.Purge()
	}
	s.parts.Add(key, part)
	return part
}

// Close refuses further runs, and releases the threads once those in progress end.
func (s *Session) Close() error { return s.model.Close() }
