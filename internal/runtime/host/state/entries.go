package state

import (
	"hash/maphash"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// entries maps the bytes of each key to its value. It is a persistent hash trie: a new version shares all the nodes
// of the old one, and a write copies only those on the path to its key. So readers never hold up a writer.
type entries struct {
	root    *node
	count   int
	version uint64
	shape   []int // Of a value.
}

// entry is a value as a place in the tensor that brought it.
type entry struct {
	source *tensor.Tensor
	first  int
}

// node has children or items. Only the version that made it may change it.
type node struct {
	version  uint64
	children []*node
	items    []item
}

type item struct {
	hash uint64
	key  string
	entry
}

const (
	levelBits = 5
	fanOut    = 1 << levelBits
	maxItems  = 16
	hashBits  = 64
)

var (
	hashSeed = maphash.MakeSeed()
	versions atomic.Uint64
)

func newEntries(shape []int) *entries { return &entries{version: versions.Add(1), shape: shape} }

// fork returns a version that can be changed. e itself must not change afterwards.
func (e *entries) fork() *entries {
	forked := *e
	forked.version = versions.Add(1)
	return &forked
}

func (n *node) index(hash uint64, key string) int {
	for i := range n.items {
		if n.items[i].hash == hash && n.items[i].key == key {
			return i
		}
	}
	return -1
}

func (e *entries) get(key string) (entry, bool) {
	hash, n := maphash.String(hashSeed, key), e.root
	for shift := 0; n != nil && n.children != nil; shift += levelBits {
		n = n.children[hash>>shift%fanOut]
	}
	if n != nil {
		if i := n.index(hash, key); i >= 0 {
			return n.items[i].entry, true
		}
	}
	return entry{}, false
}

// leafFor returns the leaf for a hash, which this version may change, and how many bits of the hash lead to it.
func (e *entries) leafFor(hash uint64) (leaf *node, shift int) {
	for place := &e.root; ; shift += levelBits {
		switch n := *place; {
		case n == nil:
			*place = &node{version: e.version}
		case n.version != e.version:
			*place = &node{version: e.version, children: slices.Clone(n.children), items: slices.Clone(n.items)}
		}
		if (*place).children == nil {
			return *place, shift
		}
		place = &(*place).children[hash>>shift%fanOut]
	}
}

func (e *entries) set(key string, value entry) {
	hash := maphash.String(hashSeed, key)
	leaf, shift := e.leafFor(hash)
	if i := leaf.index(hash, key); i >= 0 {
		leaf.items[i].entry = value
		return
	}
	e.count++
	leaf.items = append(leaf.items, item{hash: hash, key: key, entry: value})
	if len(leaf.items) <= maxItems || shift >= hashBits {
		return
	}
	items := leaf.items
	leaf.children, leaf.items = make([]*node, fanOut), nil
	for _, moved := range items {
		child, _ := e.leafFor(moved.hash)
		child.items = append(child.items, moved)
	}
}

func (e *entries) remove(key string) {
	if _, ok := e.get(key); !ok {
		return
	}
	hash := maphash.String(hashSeed, key)
	leaf, _ := e.leafFor(hash)
	i := leaf.index(hash, key)
	leaf.items = slices.Delete(leaf.items, i, i+1)
	e.count--
}

// all yields the entries in no fixed order.
func (e *entries) all() iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) { e.root.walk(yield) }
}

func (n *node) walk(yield func(string, entry) bool) (more bool) {
	if n == nil {
		return true
	}
	for _, it := range n.items {
		if !yield(it.key, it.entry) {
			return false
		}
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.walk(yield) })
}

func (e *entries) sameValue(a, b entry) bool {
	return a == b || host.ViewOf(a.source, a.first, e.shape).Equal(host.ViewOf(b.source, b.first, e.shape))
}

// Equal implements host.TableContents.
func (e *entries) Equal(value host.Value) bool {
	other, _ := value.(*entries)
	if other == nil {
		return e.count == 0
	}
	if e.count != other.count {
		return false
	}
	for key, own := range e.all() {
		if theirs, ok := other.get(key); !ok || !e.sameValue(own, theirs) {
			return false
		}
	}
	return true
}
