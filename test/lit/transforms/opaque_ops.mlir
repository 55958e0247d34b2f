// RUN: irkit-opt --split-input-file -p canonicalize,cse,dce %s | FileCheck %s
// RUN: irkit-opt --split-input-file -p inline %s | FileCheck %s --check-prefix INLINED

// CHECK-LABEL: @only_effects_and_checks_outlive_their_uses
// CHECK-NEXT: @effectful
// CHECK-NEXT: @check.expect_eq
// CHECK-NEXT: @shape_assertion
// CHECK-NEXT: return
func.func @only_effects_and_checks_outlive_their_uses(%x: tensor<i1>) {
  %0 = stablehlo.custom_call @plain(%x) {has_side_effect = false} : (tensor<i1>) -> tensor<i1>
  %1 = stablehlo.custom_call @effectful(%x) {has_side_effect = true} : (tensor<i1>) -> tensor<i1>
  stablehlo.custom_call @check.expect_eq(%x, %x) : (tensor<i1>, tensor<i1>) -> ()
  stablehlo.custom_call @shape_assertion(%x) : (tensor<i1>) -> ()
  return
}

// -----

// CHECK-LABEL: @a_tuple_is_seen_through_and_a_barrier_is_not
// CHECK-NOT: tuple
// CHECK: %hidden = stablehlo.optimization_barrier %one
// CHECK-NEXT: stablehlo.multiply %x, %hidden
func.func @a_tuple_is_seen_through_and_a_barrier_is_not(%x: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %hidden = stablehlo.optimization_barrier %one : tensor<i32>
  %pair = stablehlo.tuple %one, %x : tuple<tensor<i32>, tensor<i32>>
  %second = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
  %y = stablehlo.multiply %second, %hidden : tensor<i32>
  return %y : tensor<i32>
}

// -----

// CHECK-LABEL: @a_decomposition_lives_until_it_is_inlined
// CHECK: func.func private @negation
// INLINED-LABEL: @a_decomposition_lives_until_it_is_inlined
// INLINED-NEXT: %y = stablehlo.negate %x
// INLINED-NOT: @negation
func.func @a_decomposition_lives_until_it_is_inlined(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.composite "my.negate" %x {decomposition = @negation} : (tensor<i32>) -> tensor<i32>
  return %y : tensor<i32>
}
func.func private @negation(%a: tensor<i32>) -> tensor<i32> {
  %0 = stablehlo.negate %a : tensor<i32>
  return %0 : tensor<i32>
}
