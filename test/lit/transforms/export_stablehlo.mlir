// RUN: irkit-opt --split-input-file --pass export-stablehlo --verify-diagnostics %s | FileCheck %s

!t = tensor<2xf32>

// CHECK-NOT: flow.variable
flow.variable @given dense<[1.0, 2.0]> : !t
flow.variable @absent : !t
flow.variable @late init(@first) : !t
func.func private @first() -> !t

// CHECK: func.func @main
// CHECK-NEXT: %a = stablehlo.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: %b = stablehlo.constant dense_resource<absent>
// CHECK-NEXT: %c = {{.*}}call @first()
// CHECK-NEXT: %d = stablehlo.optimization_barrier %a
// CHECK-NEXT: [[HIDDEN:%.+]] = stablehlo.constant dense<3.000000e+00>
// CHECK-NEXT: %e = stablehlo.optimization_barrier [[HIDDEN]]
func.func @predict() -> (!t, !t, !t, !t) attributes {iree.module.export} {
  %a = flow.variable.load @given : !t
  %b = flow.variable.load @absent : !t
  %c = flow.variable.load @late : !t
  %d = iree.do_not_optimize(%a) : !t
  %e = iree.unfoldable_constant dense<3.0> : !t
  return %b, %c, %d, %e : !t, !t, !t, !t
}

// -----

// expected-error @+1 {{StableHLO has no flow.variable, and @state is mutable}}
flow.variable @state mutable dense<1.0> : tensor<f32>

func.func @main() -> tensor<f32> {
  %0 = flow.variable.load @state : tensor<f32>
  return %0 : tensor<f32>
}
