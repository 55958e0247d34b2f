// RUN: irkit-opt --split-input-file --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<2x2xf32>
!v = tensor<2xf32>

// CHECK-LABEL: @second_user
// CHECK: stablehlo.multiply
func.func @second_user(%x: !t) -> (!t, !t) {
  %c = stablehlo.constant dense<2.0> : !t
  %0 = stablehlo.convolution(%x, %c) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the value that it normalizes has a second user}}
  %1 = stablehlo.multiply %0, %c : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @other_axes
// CHECK-COUNT-2: stablehlo.batch_norm_inference
func.func @other_axes(%x: !t) -> !t {
  %k = stablehlo.constant dense<2.0> : !t
  %p = stablehlo.constant dense<[1.0, 2.0]> : !v
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{it runs along axis 0, but the features are axis 1}}
  %1 = "stablehlo.batch_norm_inference"(%0, %p, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 0}
    : (!t, !v, !v, !v, !v) -> !t
  // expected-remark @+1 {{computes its input}}
  %2 = "stablehlo.batch_norm_inference"(%1, %p, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 1}
    : (!t, !v, !v, !v, !v) -> !t
  %rows = stablehlo.broadcast_in_dim %p, dims = [0] : (!v) -> !t
  %3 = stablehlo.convolution(%2, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %4 = stablehlo.add %3, %rows : !t
  // expected-remark @+1 {{the bias before it varies along another axis}}
  %5 = stablehlo.multiply %4, %k : !t
  return %5 : !t
}

// CHECK-LABEL: @empty
// CHECK: stablehlo.multiply
func.func @empty(%x: tensor<0x0xf32>) -> tensor<0x0xf32> {
  %c = stablehlo.constant dense<2.0> : tensor<0x0xf32>
  %0 = stablehlo.dot %x, %c : (tensor<0x0xf32>, tensor<0x0xf32>) -> tensor<0x0xf32>
  // expected-remark @+1 {{it has no elements}}
  %1 = stablehlo.multiply %0, %c : tensor<0x0xf32>
  return %1 : tensor<0x0xf32>
}
