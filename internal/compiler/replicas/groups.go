package replicas

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

func channelOf(op *ir.Op) int {
	handle, _ := op.Attr("channel_handle").(ir.Record)
	id, _ := handle.Fields["handle"].(int)
	return id
}

// rows returns the groups or pairs of ids that an attribute lists, without their padding.
func rows(op *ir.Op, name string, count int) (rows [][]int) {
	table, _ := op.Attr(name).(*ir.Constant)
	if isTF(op) {
		name, table = op.Def.Inputs()[1].Name, op.In(1).Constant()
	}
	diag.Require(table != nil && table.Type().Rank() > 0, "%s needs %s as a constant matrix", op.Def.ShortName(), name)
	if table.Type().Count() == 0 {
		return nil
	}
	for row := range slices.Chunk(table.Ints(), table.Type().Shape()[table.Type().Rank()-1]) {
		row = slices.DeleteFunc(row, func(id int) bool { return id == -1 })
		for _, id := range row {
			diag.Require(id >= 0 && id < count, "%s names the id %d, but there are only %d", name, id, count)
		}
		rows = append(rows, row)
	}
	return rows
}

// numbering returns how many ids an op's groups choose from, and the processes that each stands for as
// one process sees it. These are the specification's four ways to form process groups.
func (g Grid) numbering(process int, op *ir.Op) (count int, processes func(id int) []int) {
	width := g.partitions()
	replica, partition := process/width, process%width
	switch {
	case channelOf(op) <= 0:
		return g.replicas(), func(id int) []int { return []int{id*width + partition} }
	case op.Attr("use_global_device_ids") != nil:
		return g.replicas() * width, func(id int) []int { return []int{id} }
	case op.Is(hlo.AllGather, hlo.AllReduce, hlo.ReduceScatter):
		return g.replicas(), func(id int) []int { return dense.Iota((id + 1) * width)[id*width:] }
	case op.Is(hlo.Send, hlo.Recv) && width == 1:
		return g.replicas(), func(id int) []int { return []int{id} }
	}
	return width, func(id int) []int { return []int{replica*width + id} }
}

// groupOf returns the group of a process, in order, or nil if it is in none.
func (g Grid) groupOf(process int, op *ir.Op) []int {
	count, processes := g.numbering(process, op)
	groups := rows(op, "replica_groups", count)
	if groups == nil {
		groups = [][]int{dense.Iota(count)}
	}
	for _, ids := range groups {
		var group []int
		for i := range processes(0) { // Partition by partition.
			for _, id := range ids {
				group = append(group, processes(id)[i])
			}
		}
		hlo.OtherAxes(g.replicas()*g.partitions(), group) // No process may come twice.
		if slices.Contains(group, process) {
			return group
		}
	}
	return nil
}

// partners returns the process that sends to this one and the one that it sends to, or -1 for none.
func (g Grid) partners(process int, op *ir.Op) (source, target int) {
	count, processes := g.numbering(process, op)
	source, target = -1, -1
	for _, pair := range rows(op, "source_target_pairs", count) {
		diag.Require(len(pair) == 2, "source_target_pairs must hold pairs")
		from, to := processes(pair[0])[0], processes(pair[1])[0]
		if to == process {
			source = from
		}
		if from == process {
			target = to
		}
	}
	return source, target
}
