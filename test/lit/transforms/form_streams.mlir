// RUN: irkit-opt --split-input-file --pass form-streams %s | FileCheck %s

!t = tensor<f32>
flow.executable @ex {
  flow.dispatch.entry @f
  module { func.func @f(%a: !t) -> !t { return %a : !t } }
}

// Only an op that uses a result ends a stream, and only the results used outside leave it.
// CHECK-LABEL: @main
// CHECK-NEXT: %other = iree.do_not_optimize(%x)
// CHECK-NEXT: %1 = flow.ex.stream.fragment({{.*}}) -> tensor<f32> {
// CHECK-NEXT: flow.dispatch
// CHECK-NEXT: flow.dispatch
// CHECK-NEXT: flow.return
// CHECK-NEXT: }
// CHECK-NEXT: %2 = iree.do_not_optimize(%1)
// CHECK-NEXT: %3 = flow.ex.stream.fragment
func.func @main(%n: index, %x: !t) -> !t {
  %0 = flow.dispatch @ex::@f[%n : index](%x) : (!t) -> !t
  %other = iree.do_not_optimize(%x) : !t
  %1 = flow.dispatch @ex::@f[%n : index](%0) : (!t) -> !t
  %2 = iree.do_not_optimize(%1) : !t
  %3 = flow.dispatch @ex::@f[%n : index](%2) : (!t) -> !t
  return %3 : !t
}
