// RUN: irkit-opt -p convert-precision %s | FileCheck %s

!v = tensor<2xf32>
// CHECK: func.func private @outside(tensor<2xf32>) -> tensor<2xf32>
func.func private @outside(!v) -> !v

// CHECK: func.func private @inner(%x: tensor<2xbf16> loc({{.*}})) -> tensor<2xbf16>
func.func private @inner(%x: !v loc("x")) -> !v {
  %y = stablehlo.tanh %x : !v
  return %y : !v
}

// CHECK: func.func @public(%x: tensor<2xf32>) -> tensor<2xf32>
func.func @public(%x: !v) -> !v {
  // CHECK-NEXT: stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xbf16>
  // CHECK-NEXT: %y = call @inner
  %y = call @inner(%x) : (!v) -> !v
  // CHECK-NEXT: stablehlo.convert %y : (tensor<2xbf16>) -> tensor<2xf32>
  // CHECK-NEXT: %z = call @outside
  %z = call @outside(%y) : (!v) -> !v
  // CHECK-NEXT: return %z
  return %z : !v
}
