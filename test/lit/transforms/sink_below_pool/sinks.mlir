// RUN: irkit-opt --split-input-file --pass sink-below-pool %s | FileCheck %s

// CHECK-NOT: stablehlo.pad
// CHECK: "stablehlo.reduce_window"(%x, %lowest) {{.*}}padding = dense<1> : tensor<1x2xi64>
// CHECK: stablehlo.add {{.*}} : tensor<2xf32>
// CHECK: %y = stablehlo.maximum {{.*}} : tensor<2xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %bias = stablehlo.constant dense<3.0> : tensor<4xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.add %x, %bias : tensor<4xf32>
  %1 = stablehlo.maximum %0, %zeros : tensor<4xf32>
  %2 = stablehlo.pad %1, %zero, low = [1], high = [1], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<6xf32>
  %y = "stablehlo.reduce_window"(%2, %lowest) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %max = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) {window_dimensions = array<i64: 3>, window_strides = array<i64: 2>} : (tensor<6xf32>, tensor<f32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
