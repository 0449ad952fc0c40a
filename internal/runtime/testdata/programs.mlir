// Two variables that "deposit" changes together, so that they always add up to zero.
"tf_saved_model.global_tensor"() {sym_name = "credit", type = tensor<i32>, value = dense<0> : tensor<i32>, is_mutable} : () -> ()
"tf_saved_model.global_tensor"() {sym_name = "debit", type = tensor<i32>, value = dense<0> : tensor<i32>, is_mutable} : () -> ()

func.func @deposit(%amount: tensor<i32>) -> tensor<i32> {
  %credit = "tf.VarHandleOp"() {shared_name = "credit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %debit = "tf.VarHandleOp"() {shared_name = "debit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  "tf.AssignAddVariableOp"(%credit, %amount) : (tensor<!tf_type.resource<tensor<i32>>>, tensor<i32>) -> ()
  "tf.AssignSubVariableOp"(%debit, %amount) : (tensor<!tf_type.resource<tensor<i32>>>, tensor<i32>) -> ()
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %positive = "tf.Greater"(%amount, %zero) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  "tf.Assert"(%positive) : (tensor<i1>) -> () loc("bank/check")
  %total = "tf.ReadVariableOp"(%credit) : (tensor<!tf_type.resource<tensor<i32>>>) -> tensor<i32>
  return %total : tensor<i32>
}

func.func @balance() -> (tensor<i32>, tensor<i32>) {
  %credit = "tf.VarHandleOp"() {shared_name = "credit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %debit = "tf.VarHandleOp"() {shared_name = "debit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %0 = "tf.ReadVariableOp"(%credit) : (tensor<!tf_type.resource<tensor<i32>>>) -> tensor<i32>
  %1 = "tf.ReadVariableOp"(%debit) : (tensor<!tf_type.resource<tensor<i32>>>) -> tensor<i32>
  return %0, %1 : tensor<i32>, tensor<i32>
}

// Its results are its input, a constant, and one value twice.
func.func @set(%x: tensor<i32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) {
  %credit = "tf.VarHandleOp"() {shared_name = "credit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %debit = "tf.VarHandleOp"() {shared_name = "debit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %seven = "tf.Const"() {value = dense<7> : tensor<i32>} : () -> tensor<i32>
  %minus = "tf.Neg"(%x) : (tensor<i32>) -> tensor<i32>
  "tf.AssignVariableOp"(%credit, %x) : (tensor<!tf_type.resource<tensor<i32>>>, tensor<i32>) -> ()
  "tf.AssignVariableOp"(%debit, %minus) : (tensor<!tf_type.resource<tensor<i32>>>, tensor<i32>) -> ()
  return %x, %seven, %minus, %minus : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
}

// It counts in steps of 2, and so never ends for an odd limit. Meanwhile it holds "credit".
func.func @count(%limit: tensor<i32>) -> tensor<i32> {
  %credit = "tf.VarHandleOp"() {shared_name = "credit"} : () -> tensor<!tf_type.resource<tensor<i32>>>
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %last = "tf.WhileRegion"(%zero) ({
  ^bb0(%i: tensor<i32>):
    %more = "tf.NotEqual"(%i, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %next = "tf.AddV2"(%i, %two) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.AssignVariableOp"(%credit, %next) : (tensor<!tf_type.resource<tensor<i32>>>, tensor<i32>) -> ()
    "tf.Yield"(%next) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return %last : tensor<i32>
}

// Its arithmetic on shapes is known when it is compiled.
func.func @flatten(%x: tensor<?x?xi32>) -> tensor<?xi32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %shape = "tf.Shape"(%x) : (tensor<?x?xi32>) -> tensor<2xi32>
  %count = "tf.Prod"(%shape, %axis) {keep_dims = true} : (tensor<2xi32>, tensor<i32>) -> tensor<1xi32>
  %minus = "tf.Neg"(%x) : (tensor<?x?xi32>) -> tensor<?x?xi32>
  %flat = "tf.Reshape"(%minus, %count) : (tensor<?x?xi32>, tensor<1xi32>) -> tensor<?xi32>
  return %flat : tensor<?xi32>
}

// Its result's shape depends on its input's values.
func.func @repeat(%x: tensor<?xi32>) -> tensor<?xi32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %times = "tf.Max"(%x, %axis) {keep_dims = true} : (tensor<?xi32>, tensor<i32>) -> tensor<1xi32>
  %tiled = "tf.Tile"(%x, %times) : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
  return %tiled : tensor<?xi32>
}

func.func @pick(%x: tensor<?xi32>, %y: tensor<?xi32>, %index: tensor<i32>) -> tensor<i32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %sum = "tf.AddV2"(%x, %y) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32> loc("pick/add")
  %picked = "tf.GatherV2"(%sum, %index, %axis) : (tensor<?xi32>, tensor<i32>, tensor<i32>) -> tensor<i32> loc("pick/gather")
  return %picked : tensor<i32>
}

func.func @item(%x: tensor<?xi32>, %index: tensor<i32>) -> tensor<i32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %list = "tf.TensorListFromTensor"(%x, %any) : (tensor<?xi32>, tensor<i32>) -> tensor<!tf_type.variant>
  %item = "tf.TensorListGetItem"(%list, %index, %any) : (tensor<!tf_type.variant>, tensor<i32>, tensor<i32>) -> tensor<i32> loc("list/get")
  return %item : tensor<i32>
}

func.func @foreign(%x: tensor<i32>) -> tensor<i32> {
  %0 = "tf.EagerPyFunc"(%x) : (tensor<i32>) -> tensor<i32> loc("python")
  return %0 : tensor<i32>
}

func.func @lowered(%x: tensor<2xi32>) -> tensor<2xi32> {
  %0 = "stablehlo.multiply"(%x, %x) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}
