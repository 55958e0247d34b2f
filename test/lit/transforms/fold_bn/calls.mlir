// RUN: irkit-opt --split-input-file --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<1x1xf32>

// Each call gets a kernel of its own: 2 * 3, and 5 * 3.
// CHECK-LABEL: @main
// CHECK-NEXT: [[FIRST:%.+]] = stablehlo.constant dense<6.000000e+00>
// CHECK-NEXT: [[Y:%.+]] = stablehlo.dot %x, [[FIRST]]
// CHECK-NEXT: [[SECOND:%.+]] = stablehlo.constant dense<1.500000e+01>
// CHECK-NEXT: stablehlo.dot [[Y]], [[SECOND]]
// CHECK-NOT: stablehlo.multiply
func.func @main(%x: !t) -> !t {
  %two = stablehlo.constant dense<2.0> : !t
  %five = stablehlo.constant dense<5.0> : !t
  %0 = call @layer(%x, %two) : (!t, !t) -> !t
  %1 = call @layer(%0, %five) : (!t, !t) -> !t
  return %1 : !t
}
func.func private @layer(%x: !t, %k: !t) -> !t {
  %scale = stablehlo.constant dense<3.0> : !t
  %0 = stablehlo.dot %x, %k : (!t, !t) -> !t
  %1 = stablehlo.multiply %0, %scale : !t
  return %1 : !t
}

// -----

!t = tensor<1x1xf32>

// CHECK-LABEL: @a_call_stays_if_inlining_folds_nothing
// CHECK: call @norm
func.func @a_call_stays_if_inlining_folds_nothing(%x: !t) -> (!t, !t) {
  %k = stablehlo.constant dense<2.0> : !t
  %0 = stablehlo.dot %x, %k : (!t, !t) -> !t
  %1 = call @norm(%0) : (!t) -> !t
  return %0, %1 : !t, !t
}
func.func private @norm(%x: !t) -> !t {
  %scale = stablehlo.constant dense<3.0> : !t
  // expected-remark @+1 {{the value that it normalizes has a second user}}
  %0 = stablehlo.multiply %x, %scale : !t
  return %0 : !t
}
