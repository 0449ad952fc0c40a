package tpu

import (
	"regexp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// CanonicalizeAttributes leaves the later passes one way in which an op can be marked.
var CanonicalizeAttributes = &ir.Pass{
	Name: "tpu-canonicalize-attributes", Aliases: []string{"tf-canonicalize-compile-and-replicate-attributes"},
	Doc: "Renames _tpu_replicate and _XlaMustCompile to _replication_info and _xla_compile_device_type.",
	Run: each(canonicalize),
}

const mustCompileAttr = "_XlaMustCompile"

var deviceType = regexp.MustCompile(`(?:^|/)(?:device:)?([A-Z][A-Za-z_]*)(?::|$)`)

func canonicalize(op *ir.Op) {
	if name := op.Attrs[tf.OldReplicationAttr]; name != nil {
		op.Attrs = op.Attrs.Without(tf.OldReplicationAttr).With(tf.ReplicationAttr, name).With(tf.CompileForAttr, "TPU")
	}
	if must, ok := op.Attrs[mustCompileAttr].(bool); ok {
		if op.Attrs = op.Attrs.Without(mustCompileAttr); must {
			place, _ := op.Attrs["device"].(string)
			op.SetAttr(tf.CompileForAttr, append(deviceType.FindStringSubmatch(place), "", "")[1])
		}
	}
}

func checkMarks(op *ir.Op) {
	kind, compiled := op.Attrs[tf.CompileForAttr].(string)
	name, replicated := clusterOf(op)
	diag.Require(compiled || op.Attrs[tf.ReplicationAttr] == nil,
		"this op has %s, but not %s", tf.ReplicationAttr, tf.CompileForAttr)
	diag.Require(name != "" || !replicated, "this op is marked for a cluster whose name is empty")
	diag.Require(slices.Contains([]string{"", "CPU", "GPU", "TPU"}, kind),
		"%s is %q, which is not CPU, GPU or TPU", tf.CompileForAttr, kind)
}
