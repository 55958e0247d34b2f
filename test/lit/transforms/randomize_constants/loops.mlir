// RUN: irkit-opt -p randomize-constants %s | FileCheck %s

// A kernel is found through the tuple of a loop, whose first state is no placeholder.
// CHECK: %state = xla_hlo.constant dense<1.000000e+00>
// CHECK: %kernel = xla_hlo.constant dense<{{\[\[}}
!m = tensor<2x2xf32>
!t = tuple<!m, !m>
func @main(%go: tensor<i1>) -> !t {
  %state = xla_hlo.constant dense<1.0> : !m
  %kernel = xla_hlo.constant dense<1.0> : !m
  %first = "xla_hlo.tuple"(%state, %kernel) : (!m, !m) -> !t
  %last = "xla_hlo.while"(%first) ({
  ^bb0(%t: !t):
    "xla_hlo.return"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%t: !t):
    %h = "xla_hlo.get_tuple_element"(%t) {index = 0 : i32} : (!t) -> !m
    %w = "xla_hlo.get_tuple_element"(%t) {index = 1 : i32} : (!t) -> !m
    %y = "xla_hlo.dot"(%h, %w) : (!m, !m) -> !m
    %next = "xla_hlo.tuple"(%y, %w) : (!m, !m) -> !t
    "xla_hlo.return"(%next) : (!t) -> ()
  }) : (!t) -> !t
  return %last : !t
}
