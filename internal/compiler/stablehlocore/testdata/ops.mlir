// Each public function checks itself. The expected values are worked out from the specification.

func.func @special_functions() {
  %x = stablehlo.constant dense<[0.5, -0.999, 0.0]> : tensor<3xf32>
  %inverse = chlo.erf_inv %x : tensor<3xf32> -> tensor<3xf32>
  check.expect_almost_eq_const %inverse, dense<[0.4769363, -2.326754, 0.0]> : tensor<3xf32>
  %far = stablehlo.constant dense<[0.25, 0.9999, 0.999999999999]> : tensor<3xf64>
  %root = chlo.erf_inv %far : tensor<3xf64> -> tensor<3xf64>
  %back = chlo.erf %root : tensor<3xf64> -> tensor<3xf64>
  check.expect_almost_eq %back, %far, tolerance = 1.0e-14 : tensor<3xf64>
  %y = stablehlo.constant dense<[0.5, -3.0]> : tensor<2xf32>
  %sinh = chlo.sinh %y : tensor<2xf32> -> tensor<2xf32>
  check.expect_almost_eq_const %sinh, dense<[0.5210953, -10.017875]> : tensor<2xf32>
  %z = stablehlo.constant dense<(2.0, 1.0)> : tensor<complex<f32>>
  %asin = chlo.asin %z : tensor<complex<f32>> -> tensor<complex<f32>>
  check.expect_almost_eq_const %asin, dense<(1.06344, 1.4693517)> : tensor<complex<f32>>
  return
}

func.func @top_k_and_broadcasting() {
  %x = stablehlo.constant dense<[[3, 9, 3, 1]]> : tensor<1x4xi32>
  %values, %indices = chlo.top_k(%x, k = 3) : tensor<1x4xi32> -> (tensor<1x3xi32>, tensor<1x3xi32>)
  check.expect_eq_const %indices, dense<[[1, 0, 2]]> : tensor<1x3xi32>
  %column = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %sum = chlo.broadcast_add %values, %column {broadcast_dimensions = array<i64: 0>} : (tensor<1x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %sum, dense<[[19, 13, 13], [29, 23, 23]]> : tensor<2x3xi32>
  return
}

func.func @batch_norm() {
  %x = stablehlo.constant dense<[[1.0, 10.0], [3.0, 30.0]]> : tensor<2x2xf32>
  %two = stablehlo.constant dense<2.0> : tensor<2xf32>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %two, %two) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const %y, dense<[[0.0, 0.0], [4.0, 4.0]]> : tensor<2x2xf32>
  check.expect_almost_eq_const %variance, dense<[1.0, 100.0]> : tensor<2xf32>
  return
}

// The published answers of both generators for a key and a counter of zero.
func.func @random_bits() {
  %state = stablehlo.constant dense<0> : tensor<2xui64>
  %next, %bits = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui32>)
  check.expect_eq_const %bits, dense<[0x6B200159, 0x99BA4EFE]> : tensor<2xui32>
  check.expect_eq_const %next, dense<[0, 1]> : tensor<2xui64>
  %after, %more = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  check.expect_eq_const %more, dense<[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]> : tensor<4xui32>
  return
}

func.func @a_loop_whose_shapes_grow() {
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %seed = stablehlo.dynamic_iota %one, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  %grown = stablehlo.while(%v = %seed) : tensor<?xi32> cond {
    %size = stablehlo.get_dimension_size %v, dim = 0 : (tensor<?xi32>) -> tensor<i32>
    %limit = stablehlo.constant dense<4> : tensor<i32>
    %more = stablehlo.compare LT, %size, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %longer = stablehlo.concatenate %v, %one, dim = 0 : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
    stablehlo.return %longer : tensor<?xi32>
  }
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %three = stablehlo.constant dense<3> : tensor<1xi32>
  %past = stablehlo.add %three, %two : tensor<1xi32>
  %tail = stablehlo.real_dynamic_slice %grown, %three, %past, %one : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  check.expect_eq_const %tail, dense<[1, 1]> : tensor<2xi32>
  %shape = stablehlo.constant dense<[2, 2]> : tensor<2xi64>
  %square = stablehlo.dynamic_reshape %grown, %shape : (tensor<?xi32>, tensor<2xi64>) -> tensor<2x2xi32>
  check.expect_eq_const %square, dense<[[0, 1], [1, 1]]> : tensor<2x2xi32>
  return
}

func.func @mhlo_is_stablehlo() {
  %x = mhlo.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %t = "mhlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>} : (tensor<1x2xf32>) -> tensor<2x1xf32>
  %p = "mhlo.dot_general"(%x, %t) {dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf32>
  %more = "mhlo.compare"(%p, %p) {comparison_direction = #mhlo<comparison_direction GE>} : (tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x1xi1>
  check.expect_eq_const %more, dense<true> : tensor<1x1xi1>
  check.expect_eq_const %p, dense<5.0> : tensor<1x1xf32>
  return
}

func.func @replicas() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi64>
  %y = stablehlo.constant dense<[10, 20]> : tensor<2xi64>
  %r:4 = "interpreter.run_parallel"(%x, %y) {programs = [[@replica], [@replica]]} : (tensor<2xi64>, tensor<2xi64>) -> (tensor<1xi64>, tensor<4xi64>, tensor<1xi64>, tensor<4xi64>)
  check.expect_eq_const %r#0, dense<11> : tensor<1xi64>
  check.expect_eq_const %r#2, dense<22> : tensor<1xi64>
  check.expect_eq_const %r#3, dense<[1, 2, 0, 0]> : tensor<4xi64>
  return
}

func.func private @replica(%x: tensor<2xi64>) -> (tensor<1xi64>, tensor<4xi64>) {
  %part = "stablehlo.reduce_scatter"(%x) ({
  ^bb0(%a: tensor<i64>, %b: tensor<i64>):
    %sum = stablehlo.add %a, %b : tensor<i64>
    stablehlo.return %sum : tensor<i64>
  }) {scatter_dimension = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi64>) -> tensor<1xi64>
  %moved = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi64>) -> tensor<2xi64>
  %all = "stablehlo.all_gather"(%moved) {all_gather_dim = 0 : i64, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<2xi64>) -> tensor<4xi64>
  return %part, %all : tensor<1xi64>, tensor<4xi64>
}

func.func @library_calls() {
  %a = stablehlo.constant dense<[[4.0, 2.0], [2.0, 10.0]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[[2.0], [7.0]]> : tensor<2x1xf32>
  %l, %info = stablehlo.custom_call @lapack_spotrf_ffi(%a) {mhlo.backend_config = {uplo = 76 : ui8}} : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<i32>)
  check.expect_eq_const %info, dense<0> : tensor<i32>
  %shape = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
  %x = stablehlo.custom_call @lapack_strsm_ffi(%l, %b, %shape) {indices_of_shape_operands = dense<2> : tensor<1xi64>, mhlo.backend_config = {diag = 78 : ui8, side = 76 : ui8, trans_x = 78 : ui8, uplo = 76 : ui8}}
    : (tensor<2x2xf32>, tensor<2x1xf32>, tensor<2xi32>) -> tensor<2x1xf32>
  check.expect_almost_eq_const %x, dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %top = stablehlo.custom_call @ApproxTopK(%a, %low) {called_computations = [@greater], mhlo.backend_config = {reduction_dim = 0 : i64}}
    : (tensor<2x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  check.expect_eq_const %top, dense<[[4.0, 10.0]]> : tensor<1x2xf32>
  return
}

func.func private @greater(%x: tensor<f32>, %y: tensor<f32>) -> tensor<i1> {
  %0 = stablehlo.compare GT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %0 : tensor<i1>
}
