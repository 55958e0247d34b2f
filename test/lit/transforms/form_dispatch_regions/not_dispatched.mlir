// RUN: irkit-opt --split-input-file --pass form-dispatch-regions --remarks --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: @dynamic
// CHECK-NEXT: stablehlo.abs
func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-remark @+1 {{not dispatched: its shapes are dynamic}}
  %0 = stablehlo.abs %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @capture
// CHECK-NEXT: stablehlo.reduce_window
func.func @capture(%x: tensor<4xf32>, %v: tensor<f32>) -> tensor<3xf32> {
  // expected-remark @+1 {{uses values from around it}}
  %0 = "stablehlo.reduce_window"(%x, %v) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %v : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<f32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
