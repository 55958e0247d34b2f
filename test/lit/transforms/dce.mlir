// RUN: irkit-opt --split-input-file --pass dce %s | FileCheck %s

// CHECK-LABEL: @effects_stay
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: check.expect_eq
// CHECK-NEXT: return
// CHECK-NEXT: }
func.func @effects_stay(%x: tensor<f32>) {
  %checked = stablehlo.abs %x : tensor<f32>
  %0 = stablehlo.negate %x : tensor<f32>
  %1 = stablehlo.negate %0 : tensor<f32>
  check.expect_eq %checked, %x : tensor<f32>
  return
^unreachable:
  check.expect_eq %1, %x : tensor<f32>
  return
}

// -----

// CHECK: module {
// CHECK-NEXT: flow.variable @public
// CHECK-NEXT: func @exported
// CHECK-NOT: @dead
flow.variable @public 1 : i32
flow.variable @dead_weight 1 : i32 attributes {sym_visibility = "private"}
func @exported() attributes {iree.module.export, sym_visibility = "private"} {
  return
}
func @dead_cycle() attributes {sym_visibility = "private"} {
  %0 = flow.variable.load @dead_weight : i32
  call @dead_cycle() : () -> ()
  return
}
