// RUN: irkit-opt --split-input-file --pass expand-bn %s | FileCheck %s

// CHECK-LABEL: @half_precision_is_computed_in_f32
// CHECK: stablehlo.constant dense<2.500000e-01> : tensor<f32>
// CHECK: stablehlo.sqrt {{.*}} : tensor<2xf32>
// CHECK: stablehlo.subtract
// CHECK: stablehlo.divide
// CHECK: stablehlo.multiply
// CHECK: dims = [1] : (tensor<2xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: stablehlo.add
// CHECK-NEXT: %y = stablehlo.convert {{.*}} -> tensor<3x2xf16>
// CHECK-NEXT: return %y
!v = tensor<2xf16>
func.func @half_precision_is_computed_in_f32(%x: tensor<3x2xf16>, %p: !v) -> tensor<3x2xf16> {
  %y = "stablehlo.batch_norm_inference"(%x, %p, %p, %p, %p) {epsilon = 0.25 : f32, feature_index = 1}
    : (tensor<3x2xf16>, !v, !v, !v, !v) -> tensor<3x2xf16>
  return %y : tensor<3x2xf16>
}

// CHECK-LABEL: @dynamic
// CHECK: stablehlo.get_dimension_size %x, dim = 0
// CHECK-NOT: stablehlo.get_dimension_size
// CHECK-COUNT-4: stablehlo.dynamic_broadcast_in_dim
func.func @dynamic(%x: tensor<?x2xf16>, %p: !v) -> tensor<?x2xf16> {
  %y = "stablehlo.batch_norm_inference"(%x, %p, %p, %p, %p) {epsilon = 0.25 : f32, feature_index = 1}
    : (tensor<?x2xf16>, !v, !v, !v, !v) -> tensor<?x2xf16>
  return %y : tensor<?x2xf16>
}
