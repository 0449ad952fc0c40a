package fuzz

import (
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// Changing bytes mostly breaks a message. These changes leave it whole, and break what it says: ranks, sizes,
// attributes, constants and edges.

var strayNumbers = []int64{
	0, 0, 1, 1, -1, -2, 2, 3, 5, 1000, -1000, 1 << 20, math.MaxInt32, math.MinInt32, math.MaxInt64,
}

// changesTo lists the changes that a message allows.
func changesTo(m protoreflect.Message, random *rand.Rand) (changes []func()) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) || field.IsMap() {
			continue
		}
		visit := func(value protoreflect.Value, set func(protoreflect.Value)) {
			stray := func() int64 { return strayNumbers[random.IntN(len(strayNumbers))] }
			switch old := value.Interface().(type) {
			case protoreflect.Message:
				changes = append(changes, changesTo(old, random)...)
			case int64:
				changes = append(changes, func() { set(protoreflect.ValueOf(stray())) })
			case int32:
				changes = append(changes, func() { set(protoreflect.ValueOf(int32(stray()))) })
			case protoreflect.EnumNumber:
				changes = append(changes, func() {
					set(protoreflect.ValueOfEnum(protoreflect.EnumNumber(random.IntN(24))))
				})
			case []byte:
				if len(old) >= 4 {
					changes = append(changes, func() {
						binary.LittleEndian.PutUint32(old[random.IntN(len(old)/4)*4:], uint32(stray()))
					})
				}
			}
		}
		if !field.IsList() {
			visit(m.Get(field), func(v protoreflect.Value) { m.Set(field, v) })
			continue
		}
		list := m.Mutable(field).List()
		for j := range list.Len() {
			visit(list.Get(j), func(v protoreflect.Value) { list.Set(j, v) })
		}
		pick := func() int { return random.IntN(list.Len()) }
		truncate := func() { list.Truncate(pick()) }
		repeat := func() { list.Append(list.Get(pick())) }
		overwrite := func() { list.Set(pick(), list.Get(pick())) }
		changes = append(changes, truncate, repeat, overwrite)
	}
	return changes
}

func damaged(message proto.Message, random *rand.Rand) []byte {
	message = proto.Clone(message)
	for range 1 + random.IntN(2) {
		if changes := changesTo(message.ProtoReflect(), random); len(changes) > 0 {
			changes[random.IntN(len(changes))]()
		}
	}
	return diag.Must(proto.Marshal(message))
}

// pinned returns a case's graph with the shapes of its inputs.
func pinned(c fixture.OpCase) *tfproto.Graph {
	var graph tfproto.Graph
	diag.Must(0, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(c.Graph, &graph))
	for _, node := range graph.Node {
		for axis, dim := range tfproto.Find(node.Attr, "shape").GetShape().GetDim() {
			if input := c.Inputs[node.Name]; input != nil {
				dim.Size = int64(input.Dim(axis))
			}
		}
	}
	return &graph
}

func FuzzStructure(f *testing.F) {
	cases := fixture.OpCases(f, root+"testdata/ops.tar.gz")
	models := slices.DeleteFunc(savedModels(), func(files fstest.MapFS) bool { return files["saved_model.pb"] == nil })
	for seed := range uint64(200) {
		f.Add(seed, uint64(0))
	}
	f.Fuzz(func(t *testing.T, seed, second uint64) {
		random := rand.New(rand.NewPCG(seed, second))
		if random.IntN(50) > 0 {
			exercise(t, fstest.MapFS{"model": {Data: damaged(pinned(cases[random.IntN(len(cases))]), random)}}, "model")
			return
		}
		files, model := maps.Clone(models[random.IntN(len(models))]), &tfproto.SavedModel{}
		diag.Must(0, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(files["saved_model.pb"].Data, model))
		files["saved_model.pb"] = &fstest.MapFile{Data: damaged(model, random)}
		exercise(t, files, ".")
	})
}
