// RUN: irkit-opt --split-input-file --pass cse %s | FileCheck %s

!t = tensor<f32>

// CHECK-LABEL: @only_a_dominating_op_is_reused
func.func @only_a_dominating_op_is_reused(%x: !t, %flag: i1) -> (!t, !t) {
  %first = stablehlo.abs %x : !t
  cf.cond_br %flag, ^left, ^right
^left:
  %again = stablehlo.abs %x : !t
  %left = stablehlo.negate %x : !t
  // CHECK: return %first, %left
  return %again, %left : !t, !t
^right:
  %right = stablehlo.negate %x : !t
  // CHECK: return %first, %right
  return %first, %right : !t, !t
}

flow.variable @fixed dense<1.0> : !t
flow.variable @state mutable : !t

// CHECK-LABEL: @only_an_immutable_variable_is_loaded_once
func.func @only_an_immutable_variable_is_loaded_once() -> (!t, !t, !t) {
  %a = flow.variable.load @fixed : !t
  %b = flow.variable.load @fixed : !t
  %before = flow.variable.load @state : !t
  flow.variable.store %a, @state : !t
  %after = flow.variable.load @state : !t
  // CHECK: return %a, %before, %after
  return %b, %before, %after : !t, !t, !t
}

// CHECK-LABEL: @zeros_of_two_signs_differ
func.func @zeros_of_two_signs_differ() -> (!t, !t) {
  %plus = stablehlo.constant dense<0.0> : !t
  %minus = stablehlo.constant dense<-0.0> : !t
  // CHECK: return %plus, %minus
  return %plus, %minus : !t, !t
}
