package graphdef

import (
	"cmp"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

func isVariable(n *tfproto.Node) bool {
	op := n.GetOp()
	return op == "VarHandleOp" || op == "VariableV2" || op == "Variable" || op == "TemporaryVariable"
}

func sharedName(n *tfproto.Node) string {
	name := cmp.Or(string(tfproto.Find(n.Attr, "shared_name").GetS()), n.Name)
	if container := tfproto.Find(n.Attr, "container").GetS(); len(container) > 0 {
		return string(container) + "/" + name
	}
	return name
}

func (b *body) resourceName(n *node) string {
	if name, ok := b.VariableNames[n.Name]; ok && b.function == "" {
		return name
	}
	isShared := len(tfproto.Find(n.Attr, "shared_name").GetS()) > 0
	if name := sharedName(n.Node); name != n.Name || b.function == "" || isShared {
		return name
	}
	return b.function + "/" + n.Name
}

// VariableOf returns the name of the variable whose handle an op gives.
func VariableOf(op *ir.Op) (name string, ok bool) {
	if op == nil || !op.Is(tf.VarHandleOp) {
		return "", false
	}
	return op.Str("shared_name"), true
}

func variableType(n *tfproto.Node) *ir.Type {
	shape := Shape(tfproto.Find(n.Attr, "shape").GetShape())
	if n.Op == "Variable" && len(shape.Sizes) == 0 { // The first version wrote an unknown shape as a scalar's.
		shape = ir.Shape{}
	}
	return shape.Of(Elem(tfproto.Find(n.Attr, "dtype").GetType()))
}

func (im *Importer) declare(name string, holds *ir.Type) *saved.Variable {
	if im.variables[name] == nil {
		im.variables[name] = &saved.Variable{Name: name, Type: holds}
		im.declared = append(im.declared, im.variables[name])
	}
	return im.variables[name]
}

// Keep declares a variable that the finished module has even if no function uses it.
func (im *Importer) Keep(name string, holds *ir.Type) { im.kept[im.declare(name, holds).Name] = true }

// KeepAll keeps the variables of the graph, and those of the functions that are imported so far.
func (im *Importer) KeepAll() {
	b := im.newBody(im.graph, "")
	for _, n := range im.graph.nodes {
		if isVariable(n) {
			im.declare(b.resourceName(&node{Node: n}), variableType(n))
		}
	}
	for name := range im.variables {
		im.kept[name] = true
	}
}

func (b *body) handle(name string, holds *ir.Type, where diag.Location) *ir.Value {
	handle := ir.Tensor(ir.Resource(b.declare(name, holds).Type))
	return b.addSource(tf.VarHandleOp, handle, ir.Attrs{"shared_name": name}, where)
}

func (b *body) emitVariable(n *node) {
	n.outputs = []value{{
		Value: b.handle(b.resourceName(n), variableType(n.Node), diag.Node(n.Name)),
		isRef: n.Op != "VarHandleOp",
	}}
}

// successors are the ops that do what older ones, or mere variants, do.
var successors = map[string]string{
	"StatelessWhile":              "While",
	"StatelessIf":                 "If",
	"StatelessCase":               "Case",
	"Stack":                       "StackV2",
	"StackPush":                   "StackPushV2",
	"StackPop":                    "StackPopV2",
	"StackClose":                  "StackCloseV2",
	"HashTable":                   "HashTableV2",
	"MutableHashTable":            "MutableHashTableV2",
	"MutableHashTableOfTensors":   "MutableHashTableOfTensorsV2",
	"MutableDenseHashTable":       "MutableDenseHashTableV2",
	"InitializeTable":             "InitializeTableV2",
	"InitializeTableFromTextFile": "InitializeTableFromTextFileV2",
	"LookupTableFind":             "LookupTableFindV2",
	"LookupTableInsert":           "LookupTableInsertV2",
	"LookupTableImport":           "LookupTableImportV2",
	"LookupTableExport":           "LookupTableExportV2",
	"LookupTableSize":             "LookupTableSizeV2",
}

// referenceOps are the ops on resources that do what those on references do, where the name is not just
// prefixed by "Resource".
var referenceOps = map[string]string{
	"Assign": "AssignVariableOp", "AssignAdd": "AssignAddVariableOp", "AssignSub": "AssignSubVariableOp",
	"IsVariableInitialized": "VarIsInitializedOp", "CountUpTo": "ResourceCountUpTo",
}

// definitionOf returns the definition for a node's op, and how many of its first operands are variables
// that it changes rather than reads.
func definitionOf(op string) (def *ir.Def, references int) {
	if name, ok := referenceOps[op]; ok {
		return ir.Lookup("tf." + name), 1
	}
	isScatter := strings.HasPrefix(op, "Scatter") && op != "ScatterNd"
	family := strings.HasPrefix(op, "Apply") || isScatter || op == "StridedSliceAssign"
	if family && ir.Lookup("tf.Resource"+op).Registered() {
		def = ir.Lookup("tf.Resource" + op)
		for references < len(def.Inputs()) && def.Inputs()[references].Type == "resource" {
			references++
		}
		return def, references
	}
	return ir.Lookup("tf." + cmp.Or(successors[op], op)), 0
}
