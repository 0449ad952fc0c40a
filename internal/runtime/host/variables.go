package host

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func init() {
	register(variableHandle, tf.VarHandleOp)
	register(readVariable, tf.ReadVariableOp)
	register(assignVariable, tf.AssignVariableOp)
	register(func(c *Call) { c.Return(tensor.Scalar(c.State.get(c.variable().Resource) != nil)) }, tf.VarIsInitializedOp)
}

type variable struct {
	Resource
	holds *ir.Type // Nil if the handle does not say.
}

func (c *Call) variable() *variable { return as[*variable](c.Inputs[0], "a variable") }

func variableHandle(c *Call) {
	resource, _ := ResourceOf(c.Op)
	c.Outputs[0] = &variable{resource, tf.Contents(c.Op.Out(0))}
}

func readVariable(c *Call) {
	v := c.variable()
	if c.Outputs[0] = c.State.get(v.Resource); c.Outputs[0] == nil {
		diag.Throw(diag.Unsupported.Errorf("the variable %q has no value", v.Name).Fix("export a SavedModel, which has the variables' values, or freeze the graph"))
	}
}

func assignVariable(c *Call) {
	v := c.variable()
	if value := c.In(1); v.holds != nil && !v.holds.Accepts(value) {
		diag.Throwf("cannot assign %v%v to the variable %q, which is %s", value.DType(), value.Shape(), v.Name, v.holds.Describe())
	}
	c.State.written[v.Resource] = c.Inputs[1]
}
