// A template. VALUE is a variable's type, HANDLE its handle's, ROW one of its rows, and INT a scalar. Each function that
// takes an index and a row starts with the handles %a and %b, the constants %zero and %one, and %at, which is [[%i]].
"tf_saved_model.global_tensor"() {sym_name = "a", type = VALUE, value = dense<0.0> : VALUE, is_mutable} : () -> ()
"tf_saved_model.global_tensor"() {sym_name = "b", type = VALUE, value = dense<0.0> : VALUE, is_mutable} : () -> ()

func.func @update(%i: INT, %row: ROW) -> ROW { START
  "tf.ResourceScatterUpdate"(%a, %i, %row) : (HANDLE, INT, ROW) -> ()
  %r = "tf.ResourceGather"(%a, %i) : (HANDLE, INT) -> ROW
  return %r : ROW
}

// It reads the row before it writes it.
func.func @exchange(%i: INT, %row: ROW) -> ROW { START
  %r = "tf.ResourceGather"(%a, %i) : (HANDLE, INT) -> ROW
  "tf.ResourceScatterAdd"(%a, %i, %row) : (HANDLE, INT, ROW) -> ()
  return %r : ROW
}

func.func @assign_slice(%i: INT, %row: ROW) -> ROW { START
  %begin = "tf.Pack"(%i) : (INT) -> tensor<1xi32>
  %ones = "tf.Pack"(%one) : (INT) -> tensor<1xi32>
  %end = "tf.AddV2"(%begin, %ones) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  "tf.ResourceStridedSliceAssign"(%a, %begin, %end, %ones, %row) {shrink_axis_mask = 1} : (HANDLE, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, ROW) -> ()
  %r = "tf.ResourceGather"(%a, %i) : (HANDLE, INT) -> ROW
  return %r : ROW
}

// A decoder's step: it appends a row to its cache, and sums those up to that one.
func.func @append(%i: INT, %row: ROW) -> ROW { START
  %old = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %rows = "tf.ExpandDims"(%row, %zero) : (ROW, INT) -> tensor<1x?xf32>
  %corner = "tf.Pack"(%i, %zero) : (INT, INT) -> tensor<2xi32>
  %new = "tf.XlaDynamicUpdateSlice"(%old, %rows, %corner) : (VALUE, tensor<1x?xf32>, tensor<2xi32>) -> VALUE
  "tf.AssignVariableOp"(%a, %new) : (HANDLE, VALUE) -> ()
  %cache = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %length = "tf.AddV2"(%i, %one) : (INT, INT) -> INT
  %begin = "tf.Pack"(%zero) : (INT) -> tensor<1xi32>
  %end = "tf.Pack"(%length) : (INT) -> tensor<1xi32>
  %ones = "tf.Pack"(%one) : (INT) -> tensor<1xi32>
  %live = "tf.StridedSlice"(%cache, %begin, %end, %ones) : (VALUE, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?x?xf32>
  %r = "tf.Sum"(%live, %zero) : (tensor<?x?xf32>, INT) -> ROW
  return %r : ROW
}

// It adds to one row %i times, in a branch of a loop, which never ends if %i is negative.
func.func @repeat(%i: INT, %row: ROW) -> ROW { START
  %last = "tf.WhileRegion"(%zero) ({
  ^bb0(%k: INT):
    %more = "tf.NotEqual"(%k, %i) : (INT, INT) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%k: INT):
    %later = "tf.Greater"(%k, %zero) : (INT, INT) -> tensor<i1>
    "tf.IfRegion"(%later) ({
      "tf.ResourceScatterAdd"(%a, %one, %row) : (HANDLE, INT, ROW) -> ()
      "tf.Yield"() : () -> ()
    }, {
      "tf.Yield"() : () -> ()
    }) {is_stateless = false} : (tensor<i1>) -> ()
    %next = "tf.AddV2"(%k, %one) : (INT, INT) -> INT
    "tf.Yield"(%next) : (INT) -> ()
  }) {is_stateless = false} : (INT) -> INT
  %r = "tf.ResourceGather"(%a, %one) : (HANDLE, INT) -> ROW
  return %r : ROW
}

// It keeps the sum of "a" and "b" at zero, and fails after its writes if %i is odd.
func.func @transfer(%i: INT, %row: ROW) -> ROW { START
  "tf.ResourceScatterAdd"(%a, %i, %row) : (HANDLE, INT, ROW) -> ()
  "tf.ResourceScatterSub"(%b, %i, %row) : (HANDLE, INT, ROW) -> ()
  %odd = "tf.BitwiseAnd"(%i, %one) : (INT, INT) -> INT
  %even = "tf.Equal"(%odd, %zero) : (INT, INT) -> tensor<i1>
  %r = "tf.ResourceGather"(%b, %i) : (HANDLE, INT) -> ROW
  "tf.Assert"(%even, %r) : (tensor<i1>, ROW) -> ()
  return %r : ROW
}

// It returns the value from before its write.
func.func @keep_old(%i: INT, %row: ROW) -> VALUE { START
  %old = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  "tf.ResourceScatterAdd"(%a, %i, %row) : (HANDLE, INT, ROW) -> ()
  return %old : VALUE
}

// It reads the variable between the update and the assignment.
func.func @read_between(%i: INT, %row: ROW) -> VALUE { START
  %old = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %rows = "tf.ExpandDims"(%row, %zero) : (ROW, INT) -> tensor<1x?xf32>
  %new = "tf.TensorScatterAdd"(%old, %at, %rows) : (VALUE, tensor<1x1xi32>, tensor<1x?xf32>) -> VALUE
  "tf.AssignVariableOp"(%b, %new) : (HANDLE, VALUE) -> ()
  %same = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  "tf.AssignVariableOp"(%a, %new) : (HANDLE, VALUE) -> ()
  return %same : VALUE
}

// It assigns its update only if %i is positive, and otherwise only writes "b".
func.func @maybe(%i: INT, %row: ROW) -> ROW { START
  %old = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %rows = "tf.ExpandDims"(%row, %zero) : (ROW, INT) -> tensor<1x?xf32>
  %new = "tf.TensorScatterAdd"(%old, %at, %rows) : (VALUE, tensor<1x1xi32>, tensor<1x?xf32>) -> VALUE
  %positive = "tf.Greater"(%i, %zero) : (INT, INT) -> tensor<i1>
  "tf.IfRegion"(%positive) ({
    "tf.AssignVariableOp"(%a, %new) : (HANDLE, VALUE) -> ()
    "tf.Yield"() : () -> ()
  }, {
    "tf.ResourceScatterAdd"(%b, %i, %row) : (HANDLE, INT, ROW) -> ()
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : (tensor<i1>) -> ()
  %r = "tf.GatherV2"(%new, %i, %zero) : (VALUE, INT, INT) -> ROW
  return %r : ROW
}

func.func @swap(%i: INT, %row: ROW) -> ROW { START
  %x = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %y = "tf.ReadVariableOp"(%b) : (HANDLE) -> VALUE
  "tf.AssignVariableOp"(%a, %y) : (HANDLE, VALUE) -> ()
  "tf.AssignVariableOp"(%b, %x) : (HANDLE, VALUE) -> ()
  return %row : ROW
}

// A list holds views of the rows from before the write.
func.func @view(%i: INT, %row: ROW) -> ROW { START
  %old = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %any = "tf.Neg"(%one) : (INT) -> INT
  %list = "tf.TensorListFromTensor"(%old, %any) : (VALUE, INT) -> tensor<!tf_type.variant>
  "tf.ResourceScatterAdd"(%a, %i, %row) : (HANDLE, INT, ROW) -> ()
  %r = "tf.TensorListGetItem"(%list, %i, %any) {element_dtype = f32} : (tensor<!tf_type.variant>, INT, INT) -> ROW
  return %r : ROW
}

func.func @read(%i: INT, %row: ROW) -> (VALUE, VALUE) { START
  %x = "tf.ReadVariableOp"(%a) : (HANDLE) -> VALUE
  %y = "tf.ReadVariableOp"(%b) : (HANDLE) -> VALUE
  return %x, %y : VALUE, VALUE
}

// It fails after its write if a value is negative.
func.func @insert(%keys: tensor<?xi64>, %values: tensor<?xi64>) -> tensor<i64> {
  %table = "tf.MutableHashTableV2"() {shared_name = "table", key_dtype = i64, value_dtype = i64} : () -> tensor<!tf_type.resource>
  "tf.LookupTableInsertV2"(%table, %keys, %values) : (tensor<!tf_type.resource>, tensor<?xi64>, tensor<?xi64>) -> ()
  %size = "tf.LookupTableSizeV2"(%table) : (tensor<!tf_type.resource>) -> tensor<i64>
  %axis = "tf.Const"() {value = dense<0> : INT} : () -> INT
  %zero = "tf.Const"() {value = dense<0> : tensor<i64>} : () -> tensor<i64>
  %least = "tf.Min"(%values, %axis) : (tensor<?xi64>, INT) -> tensor<i64>
  %valid = "tf.GreaterEqual"(%least, %zero) : (tensor<i64>, tensor<i64>) -> tensor<i1>
  "tf.Assert"(%valid) : (tensor<i1>) -> ()
  return %size : tensor<i64>
}

func.func @find(%keys: tensor<?xi64>) -> tensor<?xi64> {
  %table = "tf.MutableHashTableV2"() {shared_name = "table", key_dtype = i64, value_dtype = i64} : () -> tensor<!tf_type.resource>
  %none = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  %values = "tf.LookupTableFindV2"(%table, %keys, %none) : (tensor<!tf_type.resource>, tensor<?xi64>, tensor<i64>) -> tensor<?xi64>
  return %values : tensor<?xi64>
}
