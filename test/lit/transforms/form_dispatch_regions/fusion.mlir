// RUN: irkit-opt --split-input-file --pass form-dispatch-regions %s | FileCheck %s

!t = tensor<2x2xf32>

// CHECK-LABEL: @a_layer_is_one_region
// CHECK-NEXT: %c4 = arith.constant 4 : index
// CHECK-NEXT: %k = stablehlo.constant
// CHECK-NEXT: %3 = flow.dispatch.region[%c4 : index](%arg0 = %x : tensor<2x2xf32>, %arg1 = %k : tensor<2x2xf32>)
// CHECK-NEXT: stablehlo.constant dense<0.000000e+00>
// CHECK-NEXT: stablehlo.transpose
// CHECK-NEXT: stablehlo.convolution
// CHECK-NEXT: stablehlo.add
// CHECK-NEXT: stablehlo.maximum
// CHECK-NEXT: flow.return
func.func @a_layer_is_one_region(%x: !t) -> !t {
  %k = stablehlo.constant dense<2.0> : !t
  %zero = stablehlo.constant dense<0.0> : !t
  %0 = stablehlo.transpose %x, dims = [1, 0] : (!t) -> !t
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %2 = stablehlo.add %1, %x : !t
  %3 = stablehlo.maximum %2, %zero : !t
  return %3 : !t
}

// CHECK-LABEL: @each_region_repeats_a_broadcast
// CHECK: flow.dispatch.region
// CHECK-NEXT: stablehlo.broadcast_in_dim
// CHECK-NEXT: stablehlo.abs
// CHECK: flow.dispatch.region
// CHECK-NEXT: stablehlo.broadcast_in_dim
// CHECK-NEXT: stablehlo.negate
func.func @each_region_repeats_a_broadcast(%row: tensor<2xf32>) -> (!t, !t) {
  %0 = stablehlo.broadcast_in_dim %row, dims = [1] : (tensor<2xf32>) -> !t
  %1 = stablehlo.abs %0 : !t
  %2 = stablehlo.negate %0 : !t
  return %1, %2 : !t, !t
}
