package replicas

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Grid is the processes that run together. They are numbered replica by replica.
type Grid struct {
	Programs [][]*ir.Block // By replica and partition. They hold no calls, and are only read.
	Host     *Host         // If it is nil, infeed and outfeed are refused.
}

// Host is the other end of infeed and outfeed.
type Host struct{ Infeed, Outfeed [][]*ir.Value }

func (g Grid) replicas() int   { return len(g.Programs) }
func (g Grid) partitions() int { return len(g.Programs[0]) }

// SideBySide adds the work of all the processes, given each one's arguments, and returns each one's
// results. It throws if they cannot finish.
func (g Grid) SideBySide(b *ir.Builder, args [][]*ir.Value) [][]*ir.Value {
	diag.Require(g.replicas() > 0 && g.partitions() > 0, "there is no program to run")
	var blocks []*ir.Block
	for replica, row := range g.Programs {
		diag.Require(len(row) == g.partitions(), "the replicas have different numbers of partitions")
		for partition, program := range row {
			blocks = append(blocks, program.Clone(ir.Mapping{}))
			ids := map[*ir.Def]int{hlo.ReplicaID: replica, tf.XlaReplicaID: replica, hlo.PartitionID: partition}
			identify(blocks[len(blocks)-1], ids)
		}
	}
	return g.merge(hlo.Builder{Builder: b}, blocks, args)
}

func identify(block *ir.Block, ids map[*ir.Def]int) {
	for op := range block.Walk() {
		if id, ok := ids[op.Def]; ok {
			constant := ir.ConstantOf(dense.FromNumbers(op.Out(0).Type().DType(), []int{id}))
			if isTF(op) {
				op.Replace(tf.Constant(ir.Before(op), constant))
			} else {
				op.Replace(hlo.Builder{Builder: ir.Before(op)}.Constant(constant))
			}
		}
	}
}

// schedule moves the ops of one block for each process into one. The first op that is left in a block is
// where its process stands.
type schedule struct {
	Grid
	hlo.Builder
	blocks []*ir.Block
	sent   map[route][][]*ir.Value
}

// merge uses up the blocks.
func (g Grid) merge(b hlo.Builder, blocks []*ir.Block, args [][]*ir.Value) (results [][]*ir.Value) {
	s := schedule{g, b, blocks, map[route][][]*ir.Value{}}
	for process, block := range blocks {
		for i, arg := range block.Args() {
			diag.Require(ir.Refine(arg.Type(), args[process][i].Type()) != nil,
				"process %d takes %s, but is given %s",
				process, arg.Type().Describe(), args[process][i].Type().Describe())
			arg.ReplaceUses(args[process][i])
		}
	}
	for moved := true; moved; {
		moved = false
		for process := range blocks {
			for s.step(process) {
				moved = true
			}
		}
	}
	for process, block := range blocks {
		if stuck := block.First(); stuck != block.Last() {
			diag.Throw(diag.At(stuck.Loc, "process %d would wait at this %s for ever", process, stuck.Def.ShortName()).
				Fix("have the processes of a group reach the same collectives in the same order"))
		}
		results = append(results, block.Returned())
		block.Last().Erase()
	}
	for _, queue := range s.sent {
		diag.Require(len(queue) == 0, "values are sent that no process receives")
	}
	return results
}

// step does a process's next op, and reports false if it must wait or has ended.
func (s schedule) step(process int) (done bool) {
	op := s.blocks[process].First()
	if op.Has(ir.Terminator) {
		return false
	}
	if !communicates(op) {
		s.Insert(op)
		return true
	}
	s.Loc = op.Loc
	if err := diag.Try(op.Loc, func() {
		switch {
		case op.Is(hlo.Send, hlo.Recv, hlo.Infeed, hlo.Outfeed):
			done = s.transfer(process, op)
		case op.Has(ir.Communicates):
			done = s.collective(process, op)
		default:
			done = s.lockstep(op)
		}
	}); err != nil {
		diag.Throw(err)
	}
	return done
}

// waiting returns the ops at which some processes stand, or nil unless they are all like op.
func (s schedule) waiting(processes []int, op *ir.Op) (ops []*ir.Op) {
	for _, process := range processes {
		other := s.blocks[process].First()
		if other.Def != op.Def || channelOf(other) != channelOf(op) || len(other.Regions()) != len(op.Regions()) {
			return nil
		}
		ops = append(ops, other)
	}
	return ops
}

// route is a channel, and the process that it leads to or -1 for any.
type route struct{ channel, target int }

// transfer does an op that never makes its sender wait. The last operand or result is a token.
func (s schedule) transfer(process int, op *ir.Op) bool {
	token, way := op.In(-1), route{channelOf(op), -1}
	data := slices.Clone(op.Operands()[:len(op.Operands())-1])
	if op.Is(hlo.Infeed, hlo.Outfeed) {
		diag.Require(s.Host != nil,
			"%s needs a host to exchange values with, outside any loop or branch", op.Def.ShortName())
	} else if op.Attr("source_target_pairs") != nil && len(op.Ints("source_target_pairs")) > 0 {
		source, target := s.partners(process, op)
		if way.target = target; op.Is(hlo.Recv) {
			way.target = process
		}
		if op.Is(hlo.Send) && target < 0 || op.Is(hlo.Recv) && source < 0 {
			op.Replace(append(s.zeros(op.Results()[:len(op.Results())-1]), token)...)
			return true
		}
	}
	var received []*ir.Value
	switch op.Def {
	case hlo.Send:
		s.sent[way] = append(s.sent[way], data)
	case hlo.Outfeed:
		s.Host.Outfeed = append(s.Host.Outfeed, data)
	case hlo.Infeed:
		diag.Require(len(s.Host.Infeed) > 0, "the infeed queue is empty")
		received, s.Host.Infeed = s.Host.Infeed[0], s.Host.Infeed[1:]
	case hlo.Recv:
		if len(s.sent[way]) == 0 {
			return false
		}
		received, s.sent[way] = s.sent[way][0], s.sent[way][1:]
	}
	op.Replace(append(slices.Clip(received), token)...)
	return true
}

func (s schedule) zeros(like []*ir.Value) (zeros []*ir.Value) {
	for _, v := range like {
		diag.Require(v.Type().Static(), "a result that may be zeros needs a static shape, not %s", v.Type().Describe())
		zeros = append(zeros, s.Like(v, 0))
	}
	return zeros
}
