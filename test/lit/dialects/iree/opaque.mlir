// No pass sees through these ops, merges them or drops them.
// RUN: irkit-opt -p canonicalize,fold-constants,cse,dce %s | FileCheck %s

func.func @main() -> tensor<f32> {
  %c = stablehlo.constant dense<1.0> : tensor<f32>
  // CHECK: %a = iree.do_not_optimize(%c)
  %a = iree.do_not_optimize(%c) : tensor<f32>
  // CHECK-NEXT: %unused = iree.do_not_optimize(%c)
  %unused = iree.do_not_optimize(%c) : tensor<f32>
  %b = iree.unfoldable_constant dense<1.0> : tensor<f32>
  // CHECK: stablehlo.multiply %a, %b
  %0 = stablehlo.multiply %a, %b : tensor<f32>
  return %0 : tensor<f32>
}
