// One op for each way in which VHLO spells an attribute, a type or a region.
module {
  func.func public @main(%x: tensor<1x4x4x2xf32> {mhlo.sharding = "{replicated}"}, %ids: tensor<3x1xi32>, %open: tensor<?xf32, #stablehlo.bounds<8>>) -> (tensor<3x4xf32>, tensor<i1>) {
    %kernel = stablehlo.constant dense<0.5> : tensor<2x2x2x1xf32>
    %bits = stablehlo.constant dense<[true, false, true, true, false, false, false, false, true]> : tensor<9xi1>
    %all = stablehlo.constant dense<true> : tensor<20xi1>
    %nibbles = stablehlo.constant dense<[-8, 7, -1]> : tensor<3xi4>
    %eighths = stablehlo.constant dense<[0.5, -448.0]> : tensor<2xf8E4M3FN>
    %pairs = stablehlo.constant dense<[(1.0, -2.0), (0.0, 3.5)]> : tensor<2xcomplex<f32>>
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %0 = stablehlo.convolution(%x, %kernel) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[0, 1], [1, 0]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [true, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<2x2x2x1xf32>) -> tensor<1x4x4x1xf32> loc("layer/conv")
    %1 = stablehlo.reshape %0 : (tensor<1x4x4x1xf32>) -> tensor<4x4xf32>
    %2 = stablehlo.dot_general %1, %1, contracting_dims = [1] x [0], precision = [HIGHEST, DEFAULT] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
    %3 = "stablehlo.gather"(%2, %ids) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 4>} : (tensor<4x4xf32>, tensor<3x1xi32>) -> tensor<3x4xf32>
    %4 = stablehlo.reduce(%3 init: %zero) applies stablehlo.add across dimensions = [0, 1] : (tensor<3x4xf32>, tensor<f32>) -> tensor<f32>
    %5 = stablehlo.while(%total = %4) : tensor<f32> cond {
      %more = stablehlo.compare GT, %total, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %less = func.call @shrink(%total) : (tensor<f32>) -> tensor<f32>
      stablehlo.return %less : tensor<f32>
    }
    %6 = stablehlo.compare LE, %5, %zero, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %7 = stablehlo.uniform_quantize %3 : (tensor<3x4xf32>) -> tensor<3x4x!quant.uniform<u8:f32, 0.25:3>>
    %8 = stablehlo.tuple %7, %6 : tuple<tensor<3x4x!quant.uniform<u8:f32, 0.25:3>>, tensor<i1>>
    %9 = stablehlo.reduce_precision %3, format = e5m10 : tensor<3x4xf32>
    %10 = "stablehlo.all_gather"(%9) {all_gather_dim = 0 : i64, replica_groups = dense<[[0]]> : tensor<1x1xi64>, channel_handle = #stablehlo.channel_handle<handle = 2, type = 0>, use_global_device_ids} : (tensor<3x4xf32>) -> tensor<3x4xf32>
    stablehlo.custom_call @log(%10) {called_computations = [@shrink], has_side_effect = true, level = -2.5 : f32} : (tensor<3x4xf32>) -> ()
    return %10, %6 : tensor<3x4xf32>, tensor<i1>
  }
  func.func private @shrink(%x: tensor<f32>) -> tensor<f32> {
    %0 = stablehlo.log %x : tensor<f32>
    return %0 : tensor<f32>
  }
}
