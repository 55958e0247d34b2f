// RUN: irkit-opt --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<?x1xf32>
!v = tensor<1xf32>

// CHECK: stablehlo.batch_norm_inference
func.func @main(%x: !t) -> !t {
  %k = stablehlo.constant dense<2.0> : tensor<1x1xf32>
  %p = stablehlo.constant dense<3.0> : !v
  %0 = stablehlo.dot %x, %k : (!t, tensor<1x1xf32>) -> !t
  // expected-remark @+1 {{the shapes are dynamic, and no broadcast shows how to reach them}}
  %1 = "stablehlo.batch_norm_inference"(%0, %p, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 1}
    : (!t, !v, !v, !v, !v) -> !t
  return %1 : !t
}
