// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @every_window_entry
func.func @every_window_entry(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // CHECK: stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, -1]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, -1]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}

// CHECK-LABEL: func.func @quantized_kernel
func.func @quantized_kernel(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4x!quant.uniform<i8:f32, 0.5>>) {
  // CHECK: stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4x!quant.uniform<i8:f32, 0.5>>) -> tensor<1x?x4xf32>
  return
}
