package state

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestVersionsOfATableAreIndependent(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	tables, wanted := []*entries{newEntries(nil)}, []map[string]entry{{}}
	for step := range 60 {
		from := max(0, len(tables)-1-random.IntN(3))
		table, want := tables[from].fork(), maps.Clone(wanted[from])
		for range random.IntN(300) {
			key := strconv.Itoa(random.IntN(3000))
			if random.IntN(4) == 0 {
				table.remove(key)
				delete(want, key)
			} else {
				table.set(key, entry{first: step})
				want[key] = entry{first: step}
			}
		}
		tables, wanted = append(tables, table), append(wanted, want)
	}
	for i, table := range tables {
		if table.count != len(wanted[i]) || !maps.Equal(maps.Collect(table.all()), wanted[i]) {
			t.Fatalf("version %d has the wrong entries", i)
		}
		for number := range 3000 {
			key := strconv.Itoa(number)
			want, present := wanted[i][key]
			if got, ok := table.get(key); got != want || ok != present {
				t.Fatalf("version %d has %v for %s, want %v", i, got, key, want)
			}
		}
	}
}
