// RUN: ROUNDTRIP
// RUN: irkit-opt --syntax stablehlo %s | FileCheck %s --check-prefix=TODAY

func @broadcasts(%x: tensor<2x3xf32>, %row: tensor<3xf32>, %one: tensor<f32>) {
  // CHECK: %0 = "xla_hlo.add"(%x, %row) {broadcast_dimensions = dense<1> : tensor<1xi64>}
  // TODAY: [[ROWS:%.+]] = stablehlo.broadcast_in_dim %row, dims = [1]
  // TODAY-NEXT: %0 = stablehlo.add %x, [[ROWS]] : tensor<2x3xf32>
  %0 = "xla_hlo.add"(%x, %row) {broadcast_dimensions = dense<1> : tensor<1xi64>}
    : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %1 = "xla_hlo.subtract"(%one, %x)
  // TODAY-NEXT: stablehlo.broadcast_in_dim %one, dims = []
  %1 = "xla_hlo.subtract"(%one, %x) : (tensor<f32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %written = "xla_hlo.broadcast_in_dim"(%one)
  %written = "xla_hlo.broadcast_in_dim"(%one) : (tensor<f32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %2 = xla_hlo.multiply %x, %written : tensor<2x3xf32>
  %2 = xla_hlo.multiply %x, %written : tensor<2x3xf32>
  return
}
