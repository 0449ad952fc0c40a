// Each public function checks itself. The expected values are worked out from the specification.

func.func @narrow_integers_wrap_and_know_their_width() {
  %x = stablehlo.constant dense<[7, -8, -1, 3]> : tensor<4xi4>
  %one = stablehlo.constant dense<1> : tensor<4xi4>
  %sum = stablehlo.add %x, %one : tensor<4xi4>
  check.expect_eq_const %sum, dense<[-8, -7, 0, 4]> : tensor<4xi4>
  %shifted = stablehlo.shift_right_logical %x, %one : tensor<4xi4>
  check.expect_eq_const %shifted, dense<[3, 4, 7, 1]> : tensor<4xi4>
  %zeros = stablehlo.count_leading_zeros %x : tensor<4xi4>
  check.expect_eq_const %zeros, dense<[1, 0, 0, 2]> : tensor<4xi4>
  %bytes = stablehlo.constant dense<[0x21, 0xF8]> : tensor<2xui8>
  %nibbles = stablehlo.bitcast_convert %bytes : (tensor<2xui8>) -> tensor<2x2xi4>
  check.expect_eq_const %nibbles, dense<[[1, 2], [-8, -1]]> : tensor<2x2xi4>
  return
}

func.func @narrow_floats_round_to_even_and_overflow() {
  %x = stablehlo.constant dense<[1.125, 1.375, 0.1, 70000.0]> : tensor<4xf32>
  %narrow = stablehlo.convert %x : (tensor<4xf32>) -> tensor<4xf8E5M2>
  %turned = stablehlo.reverse %narrow, dims = [0] : tensor<4xf8E5M2>
  %wide = stablehlo.convert %turned : (tensor<4xf8E5M2>) -> tensor<4xf32>
  check.expect_eq_const %wide, dense<[0x7F800000, 0.09375, 1.5, 1.0]> : tensor<4xf32>
  %rounded = stablehlo.reduce_precision %x, format = e5m2 : tensor<4xf32>
  check.expect_eq_const %rounded, dense<[1.0, 1.5, 0.09375, 0x7F800000]> : tensor<4xf32>
  return
}

!halves = !quant.uniform<i8:f32, 0.5:-3>
!rows = !quant.uniform<i8:f32:0, {1.0, 0.25}>

func.func @quantized_values_move_and_compute() {
  %x = stablehlo.constant dense<[[0.7, 100.0], [-1.3, 2.0]]> : tensor<2x2xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<2x2xf32>) -> tensor<2x2x!halves>
  %t = stablehlo.transpose %q, dims = [1, 0] : (tensor<2x2x!halves>) -> tensor<2x2x!halves>
  %sum = stablehlo.add %q, %t : tensor<2x2x!halves>
  %real = stablehlo.uniform_dequantize %sum : (tensor<2x2x!halves>) -> tensor<2x2xf32>
  check.expect_eq_const %real, dense<[[1.0, 63.5], [63.5, 4.0]]> : tensor<2x2xf32>
  %weights = "stablehlo.constant"() {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>} : () -> tensor<2x2x!rows>
  %scaled = stablehlo.uniform_dequantize %weights : (tensor<2x2x!rows>) -> tensor<2x2xf32>
  check.expect_eq_const %scaled, dense<[[1.0, 2.0], [0.75, 1.0]]> : tensor<2x2xf32>
  return
}

func.func @a_loop_carries_tuples_tokens_and_narrow_values() {
  %token = stablehlo.after_all : !stablehlo.token
  %start = stablehlo.constant dense<13> : tensor<ui4>
  %pair = stablehlo.tuple %start, %token : tuple<tensor<ui4>, !stablehlo.token>
  %end = stablehlo.while(%p = %pair) : tuple<tensor<ui4>, !stablehlo.token> cond {
    %n = stablehlo.get_tuple_element %p[0] : (tuple<tensor<ui4>, !stablehlo.token>) -> tensor<ui4>
    %more = stablehlo.compare GE, %n, %start : (tensor<ui4>, tensor<ui4>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %n = stablehlo.get_tuple_element %p[0] : (tuple<tensor<ui4>, !stablehlo.token>) -> tensor<ui4>
    %two = stablehlo.constant dense<2> : tensor<ui4>
    %next = stablehlo.add %n, %two : tensor<ui4>
    %again = stablehlo.tuple %next, %token : tuple<tensor<ui4>, !stablehlo.token>
    stablehlo.return %again : tuple<tensor<ui4>, !stablehlo.token>
  }
  %n = stablehlo.get_tuple_element %end[0] : (tuple<tensor<ui4>, !stablehlo.token>) -> tensor<ui4>
  check.expect_eq_const %n, dense<1> : tensor<ui4>
  return
}
