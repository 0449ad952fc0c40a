package placement

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Target is a device: the ops that it takes, and how long they and a transfer last, in microseconds.
type Target struct {
	Name  string `json:"name"`
	About string `json:"about"`
	// Host marks the device that takes every op, and holds the inputs and the outputs.
	Host           bool    `json:"host"`
	Flops          float64 `json:"flops_per_us"`
	QuantizedFlops float64 `json:"quantized_flops_per_us"`
	Bytes          float64 `json:"bytes_per_us"`
	PerOp          float64 `json:"us_per_op"`
	Transfer       struct {
		Latency float64 `json:"us"`
		Bytes   float64 `json:"bytes_per_us"`
		// Requantized is set for a device that keeps quantized tensors in another form.
		Requantized float64 `json:"requantized_per_us"`
	} `json:"transfer"`
	DTypes      []string `json:"dtypes"`
	Ranks       []int    `json:"ranks"`
	KnownShapes bool     `json:"known_shapes"`
	// Ops holds the limits of builtins, under their names with spaces between.
	Ops map[string]Limits `json:"ops"`

	byName map[string]Limits
}

// Limits narrow what a target takes of one builtin.
type Limits struct {
	Constant     []int          `json:"constant"`
	OperandRanks map[int][]int  `json:"operand_ranks"`
	Options      map[string]any `json:"options"`
	MostOperands int            `json:"most_operands"`
	Broadcast    string         `json:"broadcast"`
	Flops        float64        `json:"flops_per_us"`
}

// The limits on broadcasting.
const sameRank, onlyScalars = "same rank", "scalars"

//go:embed targets/*.json
var shipped embed.FS

// Shipped names the targets that need no file.
var Shipped = []string{"cpu", "gpu", "npu"}

const mostTargets = 8

// Targets returns the targets with these names or paths, the host first. If none is a host, that is cpu.
func Targets(names ...string) (targets []*Target, err error) {
	for _, name := range names {
		t, err := open(strings.TrimSpace(name))
		if err != nil {
			return nil, diag.Errorf("cannot read the target %q: %w", name, err).
				Fix("name one of %s, or a file like those that docs/fitting.md describes", strings.Join(Shipped, ", "))
		}
		clashes := func(other *Target) bool { return other.Name == t.Name || other.Host && t.Host }
		if slices.ContainsFunc(targets, clashes) {
			return nil, diag.Errorf("the target %q has the name of another, or is a second host", name)
		}
		if targets = append(targets, t); t.Host {
			targets = slices.Insert(targets[:len(targets)-1], 0, t)
		}
	}
	switch {
	case len(targets) > mostTargets:
		return nil, diag.Errorf("there can be at most %d targets", mostTargets)
	case len(targets) == 0 || !targets[0].Host:
		return Targets(append([]string{Shipped[0]}, names...)...)
	}
	return targets, nil
}

func open(name string) (*Target, error) {
	data, err := shipped.ReadFile("targets/" + strings.ToLower(name) + ".json")
	if err != nil {
		data, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	t, decoder := &Target{byName: map[string]Limits{}}, json.NewDecoder(bytes.NewReader(files.Text(data)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(t); err != nil {
		return nil, err
	}
	if t.Name == "" || !(t.Flops > 0 && t.Bytes > 0) || !t.Host && !(t.Transfer.Bytes > 0) {
		return nil, diag.Errorf("it needs a name, and positive flops_per_us, bytes_per_us and transfer.bytes_per_us")
	}
	for _, names := range slices.Sorted(maps.Keys(t.Ops)) {
		for name := range strings.FieldsSeq(strings.ToUpper(names)) {
			if _, twice := t.byName[name]; twice || !ir.Lookup("tfl."+strings.ToLower(name)).Registered() {
				return nil, diag.Errorf("%s is listed twice, or is no builtin that lathe knows", name)
			}
			t.byName[name] = t.Ops[names]
		}
		if limit := t.Ops[names].Broadcast; limit != "" && limit != sameRank && limit != onlyScalars {
			return nil, diag.Errorf("broadcast is %q, where %q or %q is expected", limit, sameRank, onlyScalars)
		}
	}
	return t, nil
}

func nameOf(op *ir.Op) string { return strings.ToUpper(op.Def.ShortName()) }

// isWeights reports whether a value is the same on every call, and so lies on whichever device reads it.
func isWeights(v *ir.Value) bool {
	if op := v.From(tfl.Dequantize, tfl.Densify); op != nil {
		return isWeights(op.In(0))
	}
	return v.Constant() != nil || tfl.Absent(v)
}

// refusal explains why a target does not take an op, or returns "".
func (t *Target) refusal(op *ir.Op) string {
	limits, listed := t.byName[nameOf(op)]
	switch {
	case t.Host:
		return ""
	case !listed:
		return "it has no " + nameOf(op)
	case limits.MostOperands > 0 && len(op.Operands()) > limits.MostOperands:
		return fmt.Sprintf("its %s takes at most %d operands", nameOf(op), limits.MostOperands)
	}
	for _, v := range slices.DeleteFunc(slices.Concat(op.Operands(), op.Results()), isWeights) {
		switch dtype := v.Type().DType().String(); {
		case t.DTypes != nil && !slices.Contains(t.DTypes, dtype):
			return "it takes no " + dtype
		case t.KnownShapes && !v.Type().Static():
			return "it needs sizes that are known before the model runs"
		case t.Ranks != nil && !slices.Contains(t.Ranks, v.Rank()):
			return fmt.Sprintf("it takes no tensors of rank %d", v.Rank())
		}
	}
	return limits.refusal(op)
}

func (l Limits) refusal(op *ir.Op) string {
	for i, v := range op.Operands() {
		result := op.Out(0)
		switch {
		case slices.Contains(l.Constant, i) && !isWeights(v):
			return fmt.Sprintf("its %s needs a constant for operand %d", nameOf(op), i)
		case l.OperandRanks[i] != nil && !slices.Contains(l.OperandRanks[i], v.Rank()):
			return fmt.Sprintf("its %s needs a rank among %v for operand %d", nameOf(op), l.OperandRanks[i], i)
		case l.Broadcast == sameRank && v.Rank() > 1 && v.Rank() != result.Rank():
			return fmt.Sprintf("its %s does not broadcast between ranks", nameOf(op))
		case l.Broadcast == onlyScalars && v.Type().Count() != 1 && !slices.Equal(v.Shape(), result.Shape()):
			return fmt.Sprintf("its %s broadcasts only scalars", nameOf(op))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.Options)) {
		have := op.Attr(name)
		if number, ok := have.(ir.Number); ok {
			have = number.Int
		}
		if fmt.Sprint(have) != fmt.Sprint(l.Options[name]) {
			return fmt.Sprintf("its %s needs %s to be %v", nameOf(op), name, l.Options[name])
		}
	}
	return ""
}

// time is that of an op's arithmetic or of its memory traffic, whichever is longer.
func (t *Target) time(op *ir.Op) float64 {
	c, speed := cost.Of(op), t.Flops
	if slices.ContainsFunc(op.Operands(), func(v *ir.Value) bool { return v.Type().Quant() != nil }) {
		speed = cmp.Or(t.QuantizedFlops, speed)
	}
	return t.PerOp + max(float64(c.Flops)/cmp.Or(t.byName[nameOf(op)].Flops, speed), float64(c.Bytes)/t.Bytes)
}

// transferTime is that of moving a tensor between the host and the target.
func (t *Target) transferTime(v *ir.Value) float64 {
	if t.Host {
		return 0
	}
	time := t.Transfer.Latency + float64(v.Type().LeastBytes())/t.Transfer.Bytes
	if v.Type().Quant() != nil && t.Transfer.Requantized > 0 {
		time += float64(v.Type().LeastCount()) / t.Transfer.Requantized
	}
	return time
}
