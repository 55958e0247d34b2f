// RUN: irkit-opt --split-input-file --pass canonicalize %s | FileCheck %s

!t = tensor<2xf32>

// CHECK-LABEL: @true_identities_go
// CHECK-NEXT: return %x
func.func @true_identities_go(%x: !t, %v: tensor<f32>) -> !t {
  %one = stablehlo.constant dense<1.0> : !t
  %minus_zero = stablehlo.constant dense<-0.0> : !t
  %0 = stablehlo.multiply %one, %x : !t
  %1 = stablehlo.add %0, %minus_zero : !t
  %2 = stablehlo.convert %1 : !t
  %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (!t) -> !t
  %4 = stablehlo.pad %3, %v, low = [0], high = [0], interior = [0] : (!t, tensor<f32>) -> !t
  return %4 : !t
}

// CHECK-LABEL: @false_identities_stay
// CHECK: stablehlo.add %x, %zero
// CHECK-NEXT: stablehlo.multiply %0, %zero
// CHECK-NEXT: stablehlo.divide %1, %1
// CHECK-NEXT: stablehlo.pad %2
func.func @false_identities_stay(%x: !t, %v: tensor<f32>) -> !t {
  %zero = stablehlo.constant dense<0.0> : !t
  %0 = stablehlo.add %zero, %x : !t
  %1 = stablehlo.multiply %0, %zero : !t
  %2 = stablehlo.divide %1, %1 : !t
  %3 = stablehlo.pad %2, %v, low = [1], high = [-1], interior = [0] : (!t, tensor<f32>) -> !t
  return %3 : !t
}
