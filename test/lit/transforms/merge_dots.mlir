// RUN: irkit-opt -p merge-dots %s | FileCheck %s
// RUN: irkit-opt -p merge-dots --verify-diagnostics %s

// CHECK-LABEL: @a_shared_input
// CHECK-NEXT: stablehlo.constant dense<{{\[\[1.*, 3.*\], \[2.*, 4.*}}> : tensor<2x2xf32>
// CHECK-NEXT: stablehlo.dot_general %x
// CHECK-NEXT: stablehlo.constant dense<0.{{.*}}> : tensor<3x2xf32>
// CHECK-NEXT: stablehlo.maximum
// CHECK-NEXT: stablehlo.slice {{.*}} [0:3, 0:1]
// CHECK-NEXT: stablehlo.slice {{.*}} [0:3, 1:2]
// CHECK-NEXT: return
func.func @a_shared_input(%x: tensor<3x2xf32>) -> (tensor<3x1xf32>, tensor<3x1xf32>) {
  %u = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %v = stablehlo.constant dense<[[3.0], [4.0]]> : tensor<2x1xf32>
  %z = stablehlo.constant dense<0.0> : tensor<3x1xf32>
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x1xf32>) -> tensor<3x1xf32>
  %1 = stablehlo.maximum %0, %z : tensor<3x1xf32>
  %2 = stablehlo.dot_general %x, %v, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x1xf32>) -> tensor<3x1xf32>
  %3 = stablehlo.maximum %2, %z : tensor<3x1xf32>
  return %1, %3 : tensor<3x1xf32>, tensor<3x1xf32>
}

// CHECK-LABEL: @a_later_input_moves_up
// CHECK-NEXT: stablehlo.tanh %y
// CHECK-NEXT: stablehlo.concatenate %x
// CHECK-NEXT: stablehlo.reshape
// CHECK-NEXT: stablehlo.constant dense<{{[^[]*}}> : tensor<2x2x4xf32>
// CHECK-NEXT: stablehlo.dot_general {{.*}}batching_dims = [0] x [0], contracting_dims = [2] x [1]
// CHECK: stablehlo.sine
func.func @a_later_input_moves_up(%x: tensor<3x2xf32>, %y: tensor<3x2xf32>) -> (tensor<3x4xf32>, tensor<3x4xf32>) {
  %u = stablehlo.constant dense<0.5> : tensor<2x4xf32>
  %0 = stablehlo.dot %x, %u : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.sine %0 : tensor<3x4xf32>
  %2 = stablehlo.tanh %y : tensor<3x2xf32>
  %3 = stablehlo.dot %2, %u : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  return %1, %3 : tensor<3x4xf32>, tensor<3x4xf32>
}

// CHECK-LABEL: @one_depends_on_the_other
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @one_depends_on_the_other(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %u = stablehlo.constant dense<0.5> : tensor<2x2xf32>
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %1 = stablehlo.dot_general %0, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @an_effect_between
// CHECK: stablehlo.dot_general %x
// CHECK-NEXT: stablehlo.custom_call
// CHECK-NEXT: stablehlo.dot_general %x
func.func @an_effect_between(%x: tensor<3x2xf32>) -> tensor<3x1xf32> {
  %u = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x1xf32>) -> tensor<3x1xf32>
  stablehlo.custom_call @log(%0) {has_side_effect = true} : (tensor<3x1xf32>) -> ()
  %1 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x1xf32>) -> tensor<3x1xf32>
  return %1 : tensor<3x1xf32>
}

// CHECK-LABEL: @a_merged_scalar_is_no_bound
// CHECK: stablehlo.dot_general {{.*}} -> tensor<2xf32>
// CHECK: stablehlo.clamp
// CHECK-NEXT: stablehlo.clamp
func.func @a_merged_scalar_is_no_bound(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %u = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  %1 = stablehlo.dot_general %y, %u, contracting_dims = [0] x [0] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  %2 = stablehlo.clamp %0, %u, %0 : (tensor<f32>, tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  %3 = stablehlo.clamp %1, %u, %1 : (tensor<f32>, tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %2, %3 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @splats_are_not_expanded
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @splats_are_not_expanded(%x: tensor<3x2xf32>) -> (tensor<3x4xf32>, tensor<3x5xf32>) {
  %u = stablehlo.constant dense<1.0> : tensor<2x4xf32>
  %v = stablehlo.constant dense<2.0> : tensor<2x5xf32>
  // expected-remark @below {{not merged: no other product matches it}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  // expected-remark @below {{not merged: no other product matches it}}
  %1 = stablehlo.dot_general %x, %v, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x5xf32>) -> tensor<3x5xf32>
  return %0, %1 : tensor<3x4xf32>, tensor<3x5xf32>
}

// CHECK-LABEL: @unknown_kernels
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @unknown_kernels(%x: tensor<3x2xf32>, %y: tensor<3x2xf32>, %u: tensor<2x4xf32>) -> (tensor<3x4xf32>, tensor<3x4xf32>) {
  // expected-remark @below {{not merged: its kernel is not a constant}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  // expected-remark @below {{not merged: its kernel is not a constant}}
  %1 = stablehlo.dot_general %y, %u, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2x4xf32>) -> tensor<3x4xf32>
  return %0, %1 : tensor<3x4xf32>, tensor<3x4xf32>
}

// CHECK-LABEL: @no_features
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @no_features(%x: tensor<2x3xf32>) -> (tensor<3xf32>, tensor<2xf32>) {
  %u = stablehlo.constant dense<1.0> : tensor<2xf32>
  %v = stablehlo.constant dense<1.0> : tensor<3xf32>
  // expected-remark @below {{not merged: its kernel has no axis of features}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [0] x [0] : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<3xf32>
  // expected-remark @below {{not merged: its kernel has no axis of features}}
  %1 = stablehlo.dot_general %x, %v, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<3xf32>, tensor<2xf32>
}

// CHECK-LABEL: @large
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @large(%x: tensor<256x256xf32>, %y: tensor<256x256xf32>) -> (tensor<256x256xf32>, tensor<256x256xf32>) {
  %u = stablehlo.constant dense<1.0> : tensor<256x256xf32>
  // expected-remark @below {{not merged: it is too large to stack}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  // expected-remark @below {{not merged: it is too large to stack}}
  %1 = stablehlo.dot_general %y, %u, contracting_dims = [1] x [0] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %0, %1 : tensor<256x256xf32>, tensor<256x256xf32>
}

// CHECK-LABEL: @wide
// CHECK: stablehlo.convolution(%x, %k)
func.func @wide(%x: tensor<1x5x2xf32>) -> (tensor<1x5x64xf32>, tensor<1x5x64xf32>) {
  %k = stablehlo.constant dense<1.0> : tensor<1x2x64xf32>
  // expected-remark @below {{not merged: it is wide enough alone}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x2xf32>, tensor<1x2x64xf32>) -> tensor<1x5x64xf32>
  // expected-remark @below {{not merged: it is wide enough alone}}
  %1 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x2xf32>, tensor<1x2x64xf32>) -> tensor<1x5x64xf32>
  return %0, %1 : tensor<1x5x64xf32>, tensor<1x5x64xf32>
}

// CHECK-LABEL: @groups
// CHECK: stablehlo.convolution(%x, %k)
func.func @groups(%x: tensor<1x5x2xf32>) -> (tensor<1x5x2xf32>, tensor<1x5x2xf32>) {
  %k = stablehlo.constant dense<1.0> : tensor<1x1x2xf32>
  // expected-remark @below {{not merged: it has groups}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x5x2xf32>, tensor<1x1x2xf32>) -> tensor<1x5x2xf32>
  // expected-remark @below {{not merged: it has groups}}
  %1 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x5x2xf32>, tensor<1x1x2xf32>) -> tensor<1x5x2xf32>
  return %0, %1 : tensor<1x5x2xf32>, tensor<1x5x2xf32>
}

// CHECK-LABEL: @empty
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @empty(%x: tensor<0x2xf32>, %y: tensor<0x2xf32>) -> (tensor<0x1xf32>, tensor<0x1xf32>) {
  %u = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  // expected-remark @below {{not merged: it has an empty tensor}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<0x2xf32>, tensor<2x1xf32>) -> tensor<0x1xf32>
  // expected-remark @below {{not merged: it has an empty tensor}}
  %1 = stablehlo.dot_general %y, %u, contracting_dims = [1] x [0] : (tensor<0x2xf32>, tensor<2x1xf32>) -> tensor<0x1xf32>
  return %0, %1 : tensor<0x1xf32>, tensor<0x1xf32>
}

// CHECK-LABEL: @dynamic
// CHECK: stablehlo.dot_general %x
// CHECK: stablehlo.dot_general
func.func @dynamic(%x: tensor<?x2xf32>, %y: tensor<?x2xf32>) -> (tensor<?x1xf32>, tensor<?x1xf32>) {
  %u = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  // expected-remark @below {{not merged: its shapes are dynamic}}
  %0 = stablehlo.dot_general %x, %u, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x1xf32>) -> tensor<?x1xf32>
  // expected-remark @below {{not merged: its shapes are dynamic}}
  %1 = stablehlo.dot_general %y, %u, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x1xf32>) -> tensor<?x1xf32>
  return %0, %1 : tensor<?x1xf32>, tensor<?x1xf32>
}
