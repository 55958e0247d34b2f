// RUN: irkit-opt --split-input-file --pass inline %s | FileCheck %s

!t = tensor<f32>

// CHECK-NOT: private
// CHECK: func.func @main
// CHECK-NEXT: [[ONCE:%.+]] = stablehlo.tanh %x
// CHECK-NEXT: %y = stablehlo.tanh [[ONCE]]
// CHECK-NEXT: return %y
func.func private @once(%a: !t) -> !t {
  %0 = stablehlo.tanh %a : !t
  return %0 : !t
}
func.func private @twice(%a: !t) -> !t {
  %0 = call @once(%a) : (!t) -> !t
  %y = call @once(%0) : (!t) -> !t
  return %y : !t
}
func.func @main(%x: !t) -> !t {
  %y = call @twice(%x) : (!t) -> !t
  return %y : !t
}
