package state

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var variableKernels = host.Table{
	host.Bind(variableHandle, tf.VarHandleOp),
	host.Bind(readVariable, tf.ReadVariableOp),
	host.Bind(assignVariable, tf.AssignVariableOp),
	host.Bind(isInitialized, tf.VarIsInitializedOp),
}

type variable struct {
	host.Resource
	holds *ir.Type // Nil if the handle does not state it.
}

func variableOperand(c *host.Call) *variable { return host.As[*variable](c.Inputs[0], "a variable") }

func variableHandle(c *host.Call) {
	resource, _ := host.ResourceOf(c.Op)
	c.Outputs[0] = &variable{resource, tf.Contents(c.Op.Out(0))}
}

func readVariable(c *host.Call) {
	v := variableOperand(c)
	if c.Outputs[0] = c.State.Get(v.Resource); c.Outputs[0] == nil {
		diag.Throw(diag.Unsupported.Errorf("the variable %q has no value", v.Name).
			Fix("export a SavedModel, which has the variables' values, or freeze the graph"))
	}
}

func assignVariable(c *host.Call) {
	v := variableOperand(c)
	if value := c.In(1); v.holds != nil && !v.holds.Accepts(value) {
		diag.Throwf("cannot assign %v%v to the variable %q, which is %s",
			value.DType(), value.Shape(), v.Name, v.holds.Describe())
	}
	c.State.Set(v.Resource, c.Inputs[1])
}

func isInitialized(c *host.Call) {
	c.Return(tensor.Scalar(c.State.Get(variableOperand(c).Resource) != nil))
}
