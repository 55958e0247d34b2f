// RUN: irkit-opt -p randomize-constants %s | FileCheck %s

// One splat is a bias and a ReLU's zero, and the smaller of two that are added is the epsilon.
// CHECK-DAG: %[[BIAS:.*]] = stablehlo.constant dense<[{{.*}}]> : tensor<3xf32>
// CHECK-DAG: %[[ZERO:.*]] = stablehlo.constant dense<0.000000e+00> : tensor<3xf32>
// CHECK: stablehlo.add %y, %[[BIAS]]
// CHECK: stablehlo.maximum %biased, %[[ZERO]]
// CHECK: %variance = stablehlo.constant dense<[
// CHECK: %epsilon = stablehlo.constant dense<2.500000e-01>
!v = tensor<3xf32>
func.func @main(%x: !v, %w: tensor<3x3xf32>) -> !v {
  %zero = stablehlo.constant dense<0.0> : !v
  %y = stablehlo.dot %x, %w : (!v, tensor<3x3xf32>) -> !v
  %biased = stablehlo.add %y, %zero : !v
  %relu = stablehlo.maximum %biased, %zero : !v
  %variance = stablehlo.constant dense<1.0> : !v
  %epsilon = stablehlo.constant dense<0.25> : !v
  %sum = stablehlo.add %epsilon, %variance : !v
  %factor = stablehlo.rsqrt %sum : !v
  %z = stablehlo.multiply %relu, %factor : !v
  return %z : !v
}
