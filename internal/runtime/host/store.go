package host

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Resource names a variable or a table.
type Resource struct {
	Name    string
	IsTable bool
}

// ResourceOf returns the resource whose handle an op gives.
func ResourceOf(op *ir.Op) (r Resource, ok bool) {
	if _, named := op.Def.Attrs["shared_name"]; !named {
		return r, false
	}
	return Resource{cmp.Or(op.Str("shared_name"), op.Loc.String()), !op.Is(tf.VarHandleOp)}, true
}

// Snapshot is the state of a model at one moment. Neither it nor its values ever change.
type Snapshot map[Resource]Value

// Store holds the state that lasts from call to call. It is safe for concurrent use.
type Store struct {
	current atomic.Pointer[Snapshot]

	mutex sync.Mutex
	locks map[Resource]chan struct{} // Each is full while a call holds it; a wait for one can be cancelled.
	draws map[*ir.Op]uint64          // How many blocks of its series each seeded random op has taken.
	epoch int                        // Counts resets.
}

// NewStore returns a store that starts with these values.
func NewStore(values Snapshot) *Store {
	s := &Store{locks: map[Resource]chan struct{}{}, draws: map[*ir.Op]uint64{}}
	s.current.Store(&values)
	return s
}

// Snapshot returns the present state.
func (s *Store) Snapshot() Snapshot { return *s.current.Load() }

// Fork returns a store that starts where this one is now, and goes its own way.
func (s *Store) Fork() *Store {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fork := NewStore(s.Snapshot())
	maps.Copy(fork.draws, s.draws)
	return fork
}

// Reset replaces the state. Calls in progress count as having come before: their writes are dropped.
func (s *Store) Reset(values Snapshot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.current.Store(&values)
	clear(s.draws)
	s.epoch++
}

// Add puts resources in the state that no call has known of so far.
func (s *Store) Add(values Snapshot) {
	t := Transaction{store: s, written: values}
	s.mutex.Lock()
	t.epoch = s.epoch
	s.mutex.Unlock()
	t.Commit()
}

// Transaction is one call's view of a store: a snapshot, and its own writes.
type Transaction struct {
	store         *Store
	base, written Snapshot
	held          []chan struct{}
	epoch         int
}

// Read starts a call that writes nothing. It never waits.
func (s *Store) Read() Transaction { return Transaction{store: s, base: s.Snapshot()} }

// LockOrder returns resources once each, in the order in which every call must lock them.
func LockOrder(resources []Resource) []Resource {
	rank := map[bool]int{true: 1}
	return slices.Compact(slices.SortedFunc(slices.Values(resources), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), rank[a.IsTable]-rank[b.IsTable])
	}))
}

// Write starts a call that may write, once no other such call uses these resources, which are in
// LockOrder. The caller must End it.
func (s *Store) Write(ctx context.Context, resources []Resource) (*Transaction, error) {
	t := &Transaction{store: s, written: Snapshot{}}
	for _, resource := range resources {
		lock := s.lockOf(resource)
		select {
		case lock <- struct{}{}:
			t.held = append(t.held, lock)
		case <-ctx.Done():
			t.End()
			return nil, ctx.Err()
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	t.base, t.epoch = s.Snapshot(), s.epoch
	return t, nil
}

func (s *Store) lockOf(resource Resource) chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.locks[resource] == nil {
		s.locks[resource] = make(chan struct{}, 1)
	}
	return s.locks[resource]
}

// Commit makes all of the call's writes visible at once.
func (t *Transaction) Commit() {
	if len(t.written) == 0 {
		return
	}
	t.store.mutex.Lock()
	defer t.store.mutex.Unlock()
	if t.epoch == t.store.epoch {
		next := Snapshot{}
		maps.Copy(next, t.store.Snapshot())
		maps.Copy(next, t.written)
		t.store.current.Store(&next)
	}
}

// End releases the call's locks.
func (t *Transaction) End() {
	for _, lock := range t.held {
		<-lock
	}
	t.held = nil
}

func (t *Transaction) Get(resource Resource) Value {
	if value, ok := t.written[resource]; ok {
		return value
	}
	return t.base[resource]
}

// Draw reserves blocks of a seeded random op's series, and returns how many its earlier runs have taken.
func (t *Transaction) Draw(op *ir.Op, blocks int) (taken uint64) {
	s := t.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	taken = s.draws[op]
	s.draws[op] += uint64(blocks)
	return taken
}

// Set gives a resource a new value.
func (t *Transaction) Set(resource Resource, value Value) { t.written[resource] = value }

// Wrote reports whether the call has set a resource.
func (t *Transaction) Wrote(resource Resource) bool { return t.written[resource] != nil }
