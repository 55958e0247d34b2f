// RUN: irkit-opt --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<2x2xf32>

// CHECK-LABEL: @kernel_on_the_right
// CHECK-NEXT: [[KERNEL:%.+]] = stablehlo.constant dense<{{\[\[}}2.000000e+00, 2.000000e+01], [6.000000e+00, 4.000000e+01]]>
// CHECK-NEXT: %0 = stablehlo.dot %x, [[KERNEL]]
// CHECK-NEXT: return %0
func.func @kernel_on_the_right(%x: !t) -> !t {
  %k = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %columns = stablehlo.constant dense<[[2.0, 10.0], [2.0, 10.0]]> : !t
  %0 = stablehlo.dot %x, %k : (!t, !t) -> !t
  %1 = stablehlo.multiply %0, %columns : !t
  return %1 : !t
}

// The result's rows are the kernel's columns, since its first axis is summed over.
// CHECK-LABEL: @kernel_on_the_left
// CHECK-NEXT: [[KERNEL:%.+]] = stablehlo.constant dense<{{\[\[}}2.000000e+00, 2.000000e+01], [6.000000e+00, 4.000000e+01]]>
// CHECK-NEXT: %0 = stablehlo.dot_general [[KERNEL]], %x
// CHECK-NEXT: return %0
func.func @kernel_on_the_left(%x: !t) -> !t {
  %k = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %rows = stablehlo.constant dense<[[2.0, 2.0], [10.0, 10.0]]> : !t
  %0 = stablehlo.dot_general %k, %x, contracting_dims = [0] x [0] : (!t, !t) -> !t
  %1 = stablehlo.multiply %0, %rows : !t
  return %1 : !t
}

// CHECK-LABEL: @axis_of_the_input
// CHECK: stablehlo.multiply
func.func @axis_of_the_input(%x: !t) -> !t {
  %rows = stablehlo.constant dense<[[2.0, 2.0], [10.0, 10.0]]> : !t
  %0 = stablehlo.dot %x, %rows : (!t, !t) -> !t
  // expected-remark @+1 {{its factor varies along another axis, but the features are axis 1}}
  %1 = stablehlo.multiply %0, %rows : !t
  return %1 : !t
}
