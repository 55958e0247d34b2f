// RUN: irkit-opt -p hoist-strides %s | FileCheck %s
// RUN: irkit-opt -p hoist-strides --verify-diagnostics %s

// CHECK-LABEL: @ends_in_the_larger_convolution
// CHECK-NEXT: stablehlo.convolution(%x, %k) {{.*}}stride = [2]
// CHECK-NEXT: stablehlo.slice %x [0:1, 0:7:2, 0:2]
// CHECK-NEXT: stablehlo.add {{.*}} : tensor<1x4x2xf32>
// CHECK-NEXT: stablehlo.convolution{{.*}}stride = [1]
// CHECK-NEXT: return
func.func @ends_in_the_larger_convolution(%x: tensor<1x7x2xf32>, %k: tensor<3x2x2xf32>, %p: tensor<1x2x2xf32>) -> tensor<1x4x2xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x7x2xf32>, tensor<3x2x2xf32>) -> tensor<1x7x2xf32>
  %1 = stablehlo.add %0, %x : tensor<1x7x2xf32>
  %2 = stablehlo.convolution(%1, %p) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x7x2xf32>, tensor<1x2x2xf32>) -> tensor<1x4x2xf32>
  return %2 : tensor<1x4x2xf32>
}

// CHECK-LABEL: @splats_and_broadcasts_shrink
// CHECK-NEXT: stablehlo.slice %x [1:6:2, 0:2]
// CHECK-NEXT: stablehlo.broadcast_in_dim %b, {{.*}} -> tensor<3x2xf32>
// CHECK-NEXT: stablehlo.add
// CHECK-NEXT: stablehlo.constant dense<0.{{.*}}> : tensor<3x2xf32>
// CHECK-NEXT: stablehlo.maximum
// CHECK-NEXT: return
func.func @splats_and_broadcasts_shrink(%x: tensor<6x2xf32>, %b: tensor<2xf32>) -> tensor<3x2xf32> {
  %z = stablehlo.constant dense<0.0> : tensor<6x2xf32>
  %s = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<2xf32>) -> tensor<6x2xf32>
  %0 = stablehlo.add %x, %s : tensor<6x2xf32>
  %1 = stablehlo.maximum %0, %z : tensor<6x2xf32>
  %2 = stablehlo.slice %1 [1:6:2, 0:2] : (tensor<6x2xf32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}

// CHECK-LABEL: @batch_norm_takes_part_of_its_parameters
// CHECK-NEXT: stablehlo.slice %x [0:3, 0:3:2]
// CHECK-NEXT: stablehlo.slice %v [0:3:2]
// CHECK-NEXT: batch_norm_inference{{.*}} -> tensor<3x2xf32>
func.func @batch_norm_takes_part_of_its_parameters(%x: tensor<3x4xf32>, %v: tensor<4xf32>) -> tensor<3x2xf32> {
  %0 = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) <{epsilon = 1.0 : f32, feature_index = 1 : i64}>
    : (tensor<3x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.slice %0 [0:3, 0:4:2] : (tensor<3x4xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @a_second_user_needs_it_all
// CHECK-NEXT: stablehlo.tanh %x : tensor<6xf32>
func.func @a_second_user_needs_it_all(%x: tensor<6xf32>) -> (tensor<6xf32>, tensor<3xf32>) {
  // expected-remark @below {{stride not hoisted: the users of this value read different elements}}
  %0 = stablehlo.tanh %x : tensor<6xf32>
  %1 = stablehlo.slice %0 [0:6:2] : (tensor<6xf32>) -> tensor<3xf32>
  return %0, %1 : tensor<6xf32>, tensor<3xf32>
}

// CHECK-LABEL: @a_padded_convolution_starts_nothing
// CHECK-NEXT: stablehlo.tanh %x : tensor<1x6x2xf32>
func.func @a_padded_convolution_starts_nothing(%x: tensor<1x6x2xf32>, %p: tensor<1x2x2xf32>) -> tensor<1x4x2xf32> {
  %0 = stablehlo.tanh %x : tensor<1x6x2xf32>
  %1 = stablehlo.convolution(%0, %p) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x6x2xf32>, tensor<1x2x2xf32>) -> tensor<1x4x2xf32>
  return %1 : tensor<1x4x2xf32>
}

// CHECK-LABEL: @features_are_not_thinned
// CHECK-NEXT: stablehlo.convolution{{.*}} -> tensor<1x3x4xf32>
func.func @features_are_not_thinned(%x: tensor<1x5x2xf32>, %k: tensor<3x2x4xf32>) -> tensor<1x3x2xf32> {
  // expected-remark @below {{stride not hoisted: it runs along the batch or the features}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x2xf32>, tensor<3x2x4xf32>) -> tensor<1x3x4xf32>
  %1 = stablehlo.slice %0 [0:1, 0:3, 0:4:2] : (tensor<1x3x4xf32>) -> tensor<1x3x2xf32>
  return %1 : tensor<1x3x2xf32>
}

// CHECK-LABEL: @dynamic
// CHECK-NEXT: stablehlo.tanh %x
func.func @dynamic(%x: tensor<?xf32>) -> tensor<3xf32> {
  %0 = stablehlo.tanh %x : tensor<?xf32>
  // expected-remark @below {{stride not hoisted: its shapes are dynamic}}
  %1 = stablehlo.slice %0 [0:6:2] : (tensor<?xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}
