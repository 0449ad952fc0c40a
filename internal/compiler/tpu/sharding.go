package tpu

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// The kinds of sharding, as XLA's OpSharding numbers them.
const (
	replicatedSharding = iota
	maximalSharding    // All on one core.
	tupleSharding
	tiledSharding
)

// sharding describes how a tensor is spread over the cores of a replica.
type sharding struct {
	encoded string
	kind    int
	tiles   []int // Along each axis. One more counts the copies of each tile.
	cores   []int // For each tile, in row-major order.
	members []sharding
}

// shardingOf returns the sharding that an op states for its results.
func shardingOf(op *ir.Op) (sharding, bool) {
	encoded, ok := op.Attrs[tf.ShardingAttr].(string)
	if stated, _ := op.Attrs["sharding"].(string); op.Is(tf.XlaSharding) && stated != "" {
		encoded, ok = stated, true
	}
	if !ok || strings.HasPrefix(encoded, "{") { // XLA's text is passed on unread.
		return sharding{encoded: encoded}, ok
	}
	return decodeSharding([]byte(encoded), true), true
}

func decodeSharding(data []byte, outermost bool) sharding {
	s := sharding{encoded: string(data)}
	var kind, iotaShape, iotaOrder []int
	lists := map[protowire.Number]*[]int{1: &kind, 3: &s.tiles, 4: &s.cores, 9: &iotaShape, 10: &iotaOrder}
	const membersField = 5
	for len(data) > 0 {
		field, wire, size := protowire.ConsumeField(data)
		diag.Require(size > 0, "the sharding is not an OpSharding message")
		_, _, tag := protowire.ConsumeTag(data)
		value := data[tag:size]
		if data = data[size:]; wire == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if field == membersField && outermost {
			s.members = append(s.members, decodeSharding(value, false))
		}
		for lists[field] != nil && len(value) > 0 {
			number, size := protowire.ConsumeVarint(value)
			diag.Require(size > 0 && number <= tfgraph.MostReplicas, "the sharding is not an OpSharding message")
			*lists[field], value = append(*lists[field], int(number)), value[size:]
		}
	}
	if s.kind = append(kind, replicatedSharding)[0]; len(iotaShape) > 0 {
		count := ir.Product(iotaShape...)
		diag.Require(count <= tfgraph.MostReplicas && len(iotaOrder) == len(iotaShape),
			"the sharding is not an OpSharding message")
		grid := dense.FromNumbers(tensor.Int32, dense.Iota(count), iotaShape...)
		s.cores = dense.Ints(dense.Transpose(grid, iotaOrder))
	}
	return s
}

// String returns XLA's text for the usual kinds, and otherwise the message, which XLA takes as well.
func (s sharding) String() string {
	switch {
	case strings.HasPrefix(s.encoded, "{"):
	case s.kind == replicatedSharding:
		return "{replicated}"
	case s.kind == maximalSharding && len(s.cores) == 1:
		return fmt.Sprintf("{maximal device=%d}", s.cores[0])
	}
	return s.encoded
}
