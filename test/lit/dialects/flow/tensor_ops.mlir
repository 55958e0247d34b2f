// RUN: ROUNDTRIP
// RUN: irkit-check %s && irkit-check --engine fast %s

func.func @host() {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %2 = arith.constant 2 : index
  %flat = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  // CHECK: %x = flow.tensor.reshape %flat : tensor<4xi32> -> tensor<2x2xi32>
  %x = flow.tensor.reshape %flat : tensor<4xi32> -> tensor<2x2xi32>
  // CHECK-NEXT: %three = flow.tensor.load %x[%1, %0] : tensor<2x2xi32>
  %three = flow.tensor.load %x[%1, %0] : tensor<2x2xi32>
  // CHECK-NEXT: %stored = flow.tensor.store %three, %x[%0, %1] : tensor<2x2xi32>
  %stored = flow.tensor.store %three, %x[%0, %1] : tensor<2x2xi32>
  // CHECK-NEXT: %threes = flow.tensor.splat %three : tensor<2xi32>
  %threes = flow.tensor.splat %three : tensor<2xi32>
  // CHECK-NEXT: %copy = flow.tensor.clone %x : tensor<2x2xi32>
  %copy = flow.tensor.clone %x : tensor<2x2xi32>
  // CHECK-NEXT: %row = flow.tensor.slice %stored[%0, %0 for %1, %2] : tensor<2x2xi32> -> tensor<1x2xi32>
  %row = flow.tensor.slice %stored[%0, %0 for %1, %2] : tensor<2x2xi32> -> tensor<1x2xi32>
  // CHECK-NEXT: %y = flow.tensor.update %row, %copy[%1, %0] : tensor<1x2xi32> -> tensor<2x2xi32>
  %y = flow.tensor.update %row, %copy[%1, %0] : tensor<1x2xi32> -> tensor<2x2xi32>
  check.expect_eq_const %threes, dense<3> : tensor<2xi32>
  check.expect_eq_const %y, dense<[[1, 2], [1, 3]]> : tensor<2x2xi32>
  return
}
