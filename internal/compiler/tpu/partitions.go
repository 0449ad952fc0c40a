package tpu

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ConvertPartitions needs the rank of what is partitioned.
var ConvertPartitions = &ir.Pass{
	Name: "tpu-convert-partitions", Aliases: []string{"tf-tpu-partitioned-op-conversion"},
	Doc: "Replaces TPUPartitionedInput and TPUPartitionedOutput by their second versions.",
	Run: each(func(op *ir.Op) {
		def, whole := tf.TPUPartitionedOutputV2, op.In(0).Type()
		attrs := op.Attrs.Without("partition_dim")
		if isPartitionedInput(op) {
			def, attrs = tf.TPUPartitionedInputV2, attrs.With("is_packed", false)
		}
		if contents := whole.Elem().Members(); len(contents) == 1 {
			whole = contents[0]
		}
		tiles := tilesOf(op)
		if len(tiles) > 0 {
			diag.Require(whole.Rank() >= len(tiles), "cannot partition axis %d of %s", len(tiles)-1, whole.Describe())
			tiles = append(tiles, slices.Repeat([]int{1}, whole.Rank()-len(tiles))...)
		}
		state := ir.State{
			Def:      def,
			Attrs:    attrs.With("partition_dims", ir.ListOf(tiles...)),
			Operands: op.Operands(),
			Results:  ir.Types(op.Results()),
		}
		op.Replace(add(ir.Before(op), state).Results()...)
	}, tf.TPUPartitionedInput, tf.TPUPartitionedOutput),
}

// maxRank is far above the rank of any tensor.
const maxRank = 255

// tilesOf returns how many tiles lie along the leading axes of what an op of either version partitions.
func tilesOf(op *ir.Op) []int {
	if op.Is(tf.TPUPartitionedInputV2, tf.TPUPartitionedOutputV2) {
		return op.Ints("partition_dims")
	}
	axis := op.Int("partition_dim")
	diag.Require(axis >= -1 && axis < maxRank, "partition_dim is %d", axis)
	if axis < 0 {
		return nil
	}
	return append(slices.Repeat([]int{1}, axis), max(len(op.Operands()), len(op.Results())))
}

// ReorderPartitions lets a replica join its own tiles, so that a variable's can be read one by one.
var ReorderPartitions = &ir.Pass{
	Name: "tpu-reorder-partitions", Aliases: []string{"tf-tpu-reorder-replicate-partitioned-inputs"},
	Doc: "Turns a replicated input of partitioned inputs into a partitioned input of replicated ones.",
	Run: each(reorder, tf.TPUReplicatedInput),
}

func reorder(op *ir.Op) {
	var sources []*ir.Op
	for _, operand := range op.Operands() {
		if source := operand.From(tf.TPUPartitionedInput, tf.TPUPartitionedInputV2); source != nil {
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		return
	}
	diag.Require(len(sources) == len(op.Operands()),
		"only %d of the %d replicas' inputs are partitioned", len(sources), len(op.Operands()))
	first, b := sources[0], ir.Before(op)
	for _, source := range sources {
		sameSharding := source.Attrs[tf.ShardingAttr] == first.Attrs[tf.ShardingAttr]
		alike := slices.Equal(tilesOf(source), tilesOf(first)) && sameSharding
		require(source, alike && len(source.Operands()) == len(first.Operands()),
			"this replica's input is partitioned otherwise than %s", first.Loc)
	}
	var cores []*ir.Value
	for core, tile := range first.Operands() {
		state := ir.State{Def: op.Def, Attrs: op.Attrs, Results: []*ir.Type{tile.Type()}}
		for _, source := range sources {
			state.Operands = append(state.Operands, source.In(core))
		}
		cores = append(cores, add(b, state).Out(0))
	}
	b.Loc = first.Loc
	state := ir.State{Def: first.Def, Attrs: first.Attrs, Operands: cores, Results: ir.Types(op.Results())}
	op.Replace(add(b, state).Out(0))
	for _, source := range sources {
		if source.Unused() {
			source.Erase()
		}
	}
}

// PartitionVariables needs a partitioned variable's accesses to be plain reads and assignments.
var PartitionVariables = &ir.Pass{
	Name: "tpu-partition-variables", Aliases: []string{"tf-tpu-resource-partition"},
	Doc: "Reads and assigns a partitioned variable tile by tile, so that only tensors are partitioned.",
	Run: each(accessTiles, tf.TPUPartitionedInput, tf.TPUPartitionedInputV2),
}

func accessTiles(op *ir.Op) {
	if !isResource(op.Out(0)) {
		return
	}
	diag.Unsupported.Require(op.Attr("is_packed") != true || len(tilesOf(op)) == 0,
		"a packed variable with a tile on each core is not supported")
	for _, use := range slices.Clone(op.Out(0).Uses()) {
		access, b := use.Op, ir.Before(use.Op)
		require(access, access.Is(tf.ReadVariableOp, tf.AssignVariableOp),
			"%s cannot use the partitioned variable %s, which can only be read and assigned",
			access.Def.ShortName(), op.Loc)
		whole := slices.Concat(access.Results(), access.Operands()[1:])[0]
		var types []*ir.Type
		for _, handle := range op.Operands() {
			types = append(types, cmp.Or(tf.Contents(handle), ir.Unranked(whole.Elem())))
		}
		if access.Is(tf.ReadVariableOp) {
			var tiles []*ir.Value
			for core, handle := range op.Operands() {
				tiles = append(tiles, b.MakeTyped(tf.ReadVariableOp, types[core], nil, handle))
			}
			access.Replace(b.MakeTyped(op.Def, whole.Type(), op.Attrs, tiles...))
			continue
		}
		attrs := op.Attrs.Without("is_packed", "partition_dim").With("partition_dims", ir.ListOf(tilesOf(op)...))
		partition := ir.State{
			Def: tf.TPUPartitionedOutputV2, Attrs: attrs, Operands: []*ir.Value{whole}, Results: types,
		}
		for core, tile := range add(b, partition).Results() {
			b.Create(ir.State{Def: tf.AssignVariableOp, Operands: []*ir.Value{op.In(core), tile}})
		}
		access.Erase()
	}
	op.Erase()
}

// ResolvePartitions leaves a replica one program on whole tensors, which an XlaSharding may spread again.
var ResolvePartitions = &ir.Pass{
	Name: "tpu-resolve-partitions",
	Doc:  "Joins the tiles of partitioned inputs, and splits partitioned outputs.",
	Run: each(func(op *ir.Op) {
		if t := tilingOf(op); isPartitionedOutput(op) {
			op.Replace(t.split(ir.Before(op), op.In(0))...)
		} else {
			op.Replace(t.join(ir.Before(op), op.Operands()))
		}
	}, tf.TPUPartitionedInput, tf.TPUPartitionedInputV2, tf.TPUPartitionedOutput, tf.TPUPartitionedOutputV2),
}

// tiling gives which tile of a tensor each core holds.
type tiling struct {
	tiles    []int
	holders  [][]int // The cores that hold each tile, in row-major order.
	sharding string
}

func tilingOf(op *ir.Op) tiling {
	t, cores := tiling{tiles: tilesOf(op)}, dense.Iota(max(len(op.Operands()), len(op.Results())))
	if op.Attr("is_packed") == true && len(t.tiles) > 0 {
		cores = make([]int, ir.Product(t.tiles...))
	} else if s, ok := shardingOf(op); ok && s.kind == tiledSharding && len(t.tiles) > 0 {
		diag.Require(slices.Equal(slices.Sorted(slices.Values(s.cores)), cores),
			"the sharding names the cores %v, but there are %d", s.cores, len(cores))
		cores = s.cores
	}
	if s, ok := shardingOf(op); ok {
		t.sharding = s.encoded
	}
	count := ir.Product(t.tiles...)
	fits := count >= 1 && len(cores)%count == 0 && !slices.ContainsFunc(t.tiles, func(n int) bool { return n < 1 })
	diag.Require(fits, "%v tiles do not fit %d cores", t.tiles, len(cores))
	t.holders = slices.Collect(slices.Chunk(cores, len(cores)/count))
	return t
}

func (t tiling) join(b *ir.Builder, byCore []*ir.Value) *ir.Value {
	var parts []*ir.Value
	for _, holders := range t.holders {
		parts = append(parts, byCore[holders[0]])
	}
	for axis, count := range slices.Backward(t.tiles) {
		if count == 1 {
			continue
		}
		var joined []*ir.Value
		for row := range slices.Chunk(parts, count) {
			joined = append(joined, b.Make(tf.ConcatV2, nil, append(row, int32Of(b, axis))...))
		}
		parts = joined
	}
	if t.sharding == "" {
		return parts[0]
	}
	return b.Make(tf.XlaSharding, ir.Attrs{"sharding": t.sharding}, parts[0])
}

func (t tiling) split(b *ir.Builder, whole *ir.Value) (byCore []*ir.Value) {
	if t.sharding != "" {
		whole = b.Make(tf.XlaSharding, ir.Attrs{"sharding": t.sharding}, whole)
	}
	parts := []*ir.Value{whole}
	for axis, count := range t.tiles {
		if count == 1 {
			continue
		}
		var finer []*ir.Value
		for _, part := range parts {
			operands := []*ir.Value{int32Of(b, axis), part}
			split := ir.State{Def: tf.Split, Attrs: ir.Attrs{"num_split": count}, Operands: operands}
			finer = append(finer, b.Create(split).Results()...)
		}
		parts = finer
	}
	byCore = make([]*ir.Value, len(t.holders)*len(t.holders[0]))
	for tile, holders := range t.holders {
		for _, core := range holders {
			byCore[core] = parts[tile]
		}
	}
	return byCore
}
