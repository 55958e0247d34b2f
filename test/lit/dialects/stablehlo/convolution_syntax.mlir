// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @every_attribute
// CHECK-NEXT: stablehlo.convolution(%x, %k) dim_numbers = [f, 0, b]x[o, i, 0]->[0, b, f],
// CHECK-SAME: window = {stride = [2], pad = {{\[\[}}-1, 2]], lhs_dilate = [2], rhs_dilate = [3], reverse = [true]}
// CHECK-SAME: feature_group_count = 2 : i64, precision_config = [#stablehlo<precision HIGH>, #stablehlo<precision DEFAULT>]
func.func @every_attribute(%x: tensor<4x5x?xf16>, %k: tensor<6x2x2xf16>) {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [f, 0, b]x[o, i, 0]->[0, b, f],
    window = {reverse = [1], stride = [2], pad = [[-1, 2]], lhs_dilate = [2], rhs_dilate = [3]}
    {batch_group_count = 1, feature_group_count = 2,
     precision_config = [#stablehlo<precision HIGH>, #stablehlo<precision DEFAULT>]}
    : (tensor<4x5x?xf16>, tensor<6x2x2xf16>) -> tensor<4x?x6xf32>
  return
}

// CHECK-LABEL: func.func @raw_dimension_numbers
// CHECK-NEXT: dim_numbers = [f, b]x[i, o]->[b, f], window = {}
func.func @raw_dimension_numbers(%x: tensor<2x2xf32>) {
  %0 = "stablehlo.convolution"(%x, %x) {batch_group_count = 1, feature_group_count = 1,
    dimension_numbers = #stablehlo.conv<raw input_batch_dimension = 1, input_feature_dimension = 0,
      kernel_input_feature_dimension = 0, kernel_output_feature_dimension = 1,
      output_batch_dimension = 0, output_feature_dimension = 1>}
    : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
