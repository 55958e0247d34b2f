// RUN: irkit-opt --pass simplify-gelu %s | FileCheck %s

// CHECK-LABEL: @gelu
// CHECK-NOT: negate
// CHECK: %[[Z:.*]] = stablehlo.multiply %x, %{{.*}}
// CHECK-NEXT: %[[ERF:.*]] = chlo.erf %[[Z]]
// CHECK-NEXT: %tail = stablehlo.add %[[ERF]]
// CHECK-NEXT: stablehlo.multiply %x, %tail
func.func @gelu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c = stablehlo.constant dense<0.70710678> : tensor<4xf32>
  %0 = stablehlo.negate %x : tensor<4xf32>
  %1 = stablehlo.multiply %0, %c : tensor<4xf32>
  %tail = chlo.erfc %1 : tensor<4xf32> -> tensor<4xf32>
  %2 = stablehlo.multiply %x, %tail : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: @scaled_by_another_value
// CHECK: chlo.erfc
func.func @scaled_by_another_value(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.negate %x : tensor<4xf32>
  %tail = chlo.erfc %0 : tensor<4xf32> -> tensor<4xf32>
  %1 = stablehlo.multiply %y, %tail : tensor<4xf32>
  return %1 : tensor<4xf32>
}
