// RUN: irkit-opt -p choose-layout %s | FileCheck %s
// RUN: irkit-opt -p choose-layout --verify-diagnostics %s

// CHECK-LABEL: @one_transpose_at_each_end
// CHECK-NEXT: stablehlo.transpose %x, dims = [0, 2, 1]
// CHECK-NEXT: stablehlo.constant dense<{{[^[]*}}> : tensor<1x3x4xf32>
// CHECK-NEXT: stablehlo.convolution{{.*}} [b, 0, f]x[0, i, o]->[b, 0, f]
// CHECK-NEXT: batch_norm_inference{{.*}}feature_index = 2
// CHECK-NEXT: stablehlo.reverse {{.*}}dims = [1]
// CHECK-NEXT: stablehlo.concatenate {{.*}}dim = 2
// CHECK-NEXT: stablehlo.transpose {{.*}} -> tensor<2x7x5xf32>
// CHECK-NEXT: return
func.func @one_transpose_at_each_end(%x: tensor<2x3x5xf32>, %v: tensor<4xf32>) -> tensor<2x7x5xf32> {
  %k = stablehlo.constant dense<0.5> : tensor<4x3x1xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  %1 = "stablehlo.batch_norm_inference"(%0, %v, %v, %v, %v) <{epsilon = 1.0 : f32, feature_index = 1 : i64}>
    : (tensor<2x4x5xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<2x4x5xf32>
  %2 = stablehlo.reverse %1, dims = [2] : tensor<2x4x5xf32>
  %3 = stablehlo.concatenate %2, %x, dim = 1 : (tensor<2x4x5xf32>, tensor<2x3x5xf32>) -> tensor<2x7x5xf32>
  return %3 : tensor<2x7x5xf32>
}

// CHECK-LABEL: @a_global_pool_needs_no_transpose
// CHECK: stablehlo.convolution({{.*}}, %k) dim_numbers = [b, 0, f]x[o, i, 0]->[b, 0, f]
// CHECK-NEXT: stablehlo.reduce{{.*}}dimensions = [1]
// CHECK-NEXT: return
func.func @a_global_pool_needs_no_transpose(%x: tensor<2x3x5xf32>, %k: tensor<4x3x1xf32>, %z: tensor<f32>) -> tensor<2x4xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  %1 = stablehlo.reduce(%0 init: %z) applies stablehlo.add across dimensions = [2] : (tensor<2x4x5xf32>, tensor<f32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: @a_written_transpose_cancels
// CHECK: stablehlo.convolution
// CHECK-NEXT: return
func.func @a_written_transpose_cancels(%x: tensor<2x3x5xf32>, %k: tensor<4x3x1xf32>) -> tensor<2x5x4xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  %1 = stablehlo.transpose %0, dims = [0, 2, 1] : (tensor<2x4x5xf32>) -> tensor<2x5x4xf32>
  return %1 : tensor<2x5x4xf32>
}

// CHECK-LABEL: @other_users_keep_the_kernel
// CHECK: %k = stablehlo.constant {{.*}} : tensor<4x3x1xf32>
// CHECK-NEXT: stablehlo.constant {{.*}} : tensor<1x3x4xf32>
func.func @other_users_keep_the_kernel(%x: tensor<2x3x5xf32>) -> (tensor<2x4x5xf32>, tensor<4x3x1xf32>) {
  %k = stablehlo.constant dense<0.5> : tensor<4x3x1xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  return %0, %k : tensor<2x4x5xf32>, tensor<4x3x1xf32>
}

// CHECK-LABEL: @flattening
// CHECK: stablehlo.convolution
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.reshape
func.func @flattening(%x: tensor<2x3x5xf32>, %k: tensor<4x3x1xf32>) -> tensor<2x20xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  // expected-remark @below {{layout not carried on: it joins axes that are no longer neighbours}}
  %1 = stablehlo.reshape %0 : (tensor<2x4x5xf32>) -> tensor<2x20xf32>
  return %1 : tensor<2x20xf32>
}

// CHECK-LABEL: @a_region_that_does_not_commute
// CHECK: stablehlo.convolution
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.reduce_window
func.func @a_region_that_does_not_commute(%x: tensor<2x3x5xf32>, %k: tensor<4x3x1xf32>, %z: tensor<f32>) -> tensor<2x3x4xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  // expected-remark @below {{layout not carried on: its region may depend on the order of the elements}}
  %1 = "stablehlo.reduce_window"(%0, %z) <{window_dimensions = array<i64: 1, 2, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2x4x5xf32>, tensor<f32>) -> tensor<2x3x4xf32>
  return %1 : tensor<2x3x4xf32>
}

// CHECK-LABEL: @another_kind_of_op
// CHECK: stablehlo.convolution
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.dot_general
func.func @another_kind_of_op(%x: tensor<2x3x5xf32>, %k: tensor<4x3x1xf32>, %w: tensor<5xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5xf32>, tensor<4x3x1xf32>) -> tensor<2x4x5xf32>
  // expected-remark @below {{layout not carried on: this kind of op keeps its order of axes}}
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [2] x [0] : (tensor<2x4x5xf32>, tensor<5xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: @dynamic
// CHECK-NEXT: stablehlo.convolution(%x, %k)
func.func @dynamic(%x: tensor<?x3x5xf32>, %k: tensor<4x3x1xf32>) -> tensor<?x4x5xf32> {
  // expected-remark @below {{layout not changed: its shapes are dynamic}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x3x5xf32>, tensor<4x3x1xf32>) -> tensor<?x4x5xf32>
  return %0 : tensor<?x4x5xf32>
}
