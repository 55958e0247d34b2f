// RUN: irkit-opt -p 'convert-precision{to=f16}' %s | FileCheck %s

// CHECK: flow.variable @weight dense<[5.000000e-01, 2.000000e+00]> : tensor<2xf16>
flow.variable @weight dense<[0.5, 2.0]> : tensor<2xf32>
// CHECK: flow.variable @apart dense_resource<apart> : tensor<2xf16>
flow.variable @apart dense_resource<apart> : tensor<2xf32>
// CHECK: flow.variable @total mutable dense<0.000000e+00> : tensor<2xf32>
flow.variable @total mutable dense<0.0> : tensor<2xf32>

// CHECK: func @main(%x: tensor<2xf32>)
func @main(%x: tensor<2xf32>) {
  // CHECK: flow.variable.address @weight : !iree.ptr<tensor<2xf16>>
  %p = flow.variable.address @weight : !iree.ptr<tensor<2xf32>>
  %w = flow.variable.load.indirect %p : !iree.ptr<tensor<2xf32>> -> tensor<2xf32>
  // CHECK: %y = xla_hlo.multiply {{.*}}, %w : tensor<2xf16>
  %y = xla_hlo.multiply %x, %w : tensor<2xf32>
  %old = flow.variable.load @total : tensor<2xf32>
  // CHECK: %new = xla_hlo.add %old, {{.*}} : tensor<2xf32>
  %new = xla_hlo.add %old, %y : tensor<2xf32>
  // CHECK-NEXT: flow.variable.store %new
  flow.variable.store %new, @total : tensor<2xf32>
  return
}
