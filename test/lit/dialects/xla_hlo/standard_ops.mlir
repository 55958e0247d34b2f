// RUN: ROUNDTRIP
// RUN: irkit-opt --syntax stablehlo %s | FileCheck %s --check-prefix=TODAY

// CHECK: func @f(%flag: i1) -> index attributes {sym_visibility = "private"}
// TODAY: func.func private @f(%flag: i1) -> index {
func @f(%flag: i1) -> index attributes {sym_visibility = "private"} {
  // CHECK-NEXT: %c4 = constant 4 : index
  // TODAY-NEXT: %c4 = arith.constant 4 : index
  %c4 = constant 4 : index
  // CHECK-NEXT: {{^ *}}cond_br %flag, ^bb1, ^bb2(%c4 : index)
  // TODAY-NEXT: cf.cond_br
  cond_br %flag, ^again, ^done(%c4 : index)
^again:
  // CHECK: %0 = call @f(%flag) : (i1) -> index
  %0 = call @f(%flag) : (i1) -> index
  // CHECK-NEXT: {{^ *}}br ^bb2(%0 : index)
  br ^done(%0 : index)
^done(%result: index):
  return %result : index
}
