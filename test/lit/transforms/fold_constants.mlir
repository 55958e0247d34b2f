// RUN: irkit-opt --split-input-file --pass fold-constants %s | FileCheck %s

!t = tensor<2xf32>
// CHECK-NOT: @fixed
flow.variable @fixed dense<[1.0, 4.0]> : !t attributes {sym_visibility = "private"}
flow.variable @state mutable dense<1.0> : !t

// CHECK-LABEL: @only_immutable_variables_fold
// CHECK-NEXT: %1 = stablehlo.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: flow.variable.load @state
// CHECK-NEXT: stablehlo.add
func.func @only_immutable_variables_fold() -> !t {
  %0 = flow.variable.load @fixed : !t
  %1 = stablehlo.sqrt %0 : !t
  %2 = flow.variable.load @state : !t
  %3 = stablehlo.add %1, %2 : !t
  return %3 : !t
}

// CHECK-LABEL: @a_splat_folds_unexpanded
// CHECK-NEXT: stablehlo.constant dense<9> : tensor<100000x100000xi32>
func.func @a_splat_folds_unexpanded() -> tensor<100000x100000xi32> {
  %0 = stablehlo.constant dense<3> : tensor<100000x100000xi32>
  %1 = stablehlo.multiply %0, %0 : tensor<100000x100000xi32>
  return %1 : tensor<100000x100000xi32>
}

// CHECK-LABEL: @a_constant_does_not_grow
// CHECK: stablehlo.broadcast_in_dim
// CHECK-NEXT: stablehlo.pad
func.func @a_constant_does_not_grow() -> (tensor<9000x2xf32>, tensor<9002xf32>) {
  %row = stablehlo.constant dense<[1.0, 2.0]> : !t
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.broadcast_in_dim %row, dims = [1] : (!t) -> tensor<9000x2xf32>
  %1 = stablehlo.pad %row, %zero, low = [9000], high = [0], interior = [0] : (!t, tensor<f32>) -> tensor<9002xf32>
  return %0, %1 : tensor<9000x2xf32>, tensor<9002xf32>
}
