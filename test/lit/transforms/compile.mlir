// RUN: irkit-opt --pass compile %s > %t
// RUN: FileCheck %s < %t
// Compiling again changes nothing, and an earlier stage gives the same kernel.
// RUN: irkit-opt --pass compile %t | cmp %t -
// RUN: irkit-opt -p form-dispatch-regions,outline-dispatch-regions,form-streams,compile %s | FileCheck %s

// CHECK: dispatch.kernel @conv_bias_relu(
// CHECK-NOT: @relu
// CHECK: dispatch.launch @conv_bias_relu
// CHECK-NEXT: dispatch.read
!t = tensor<2x2xf32>
!v = tensor<2xf32>
func.func private @relu(%x: !t) -> !t {
  %zero = stablehlo.constant dense<0.0> : !t
  %0 = stablehlo.maximum %zero, %x : !t
  return %0 : !t
}
func.func @main(%x: !t) -> !t {
  %k = stablehlo.constant dense<2.0> : !t
  %p = stablehlo.constant dense<[1.0, 2.0]> : !v
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = "stablehlo.batch_norm_inference"(%0, %p, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 1}
    : (!t, !v, !v, !v, !v) -> !t
  %2 = call @relu(%1) : (!t) -> !t
  return %2 : !t
}
