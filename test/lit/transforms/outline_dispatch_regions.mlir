// RUN: irkit-opt -p form-dispatch-regions,outline-dispatch-regions --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<2xf32>

// CHECK: flow.executable @main_ex_dispatch_0
// CHECK: stablehlo.abs
// CHECK: flow.executable @main_ex_dispatch_1
// CHECK: stablehlo.negate
// CHECK-NOT: flow.executable
// CHECK: %0 = flow.dispatch @main_ex_dispatch_0::@main_ex_dispatch_0[%c2 : index](%x)
// CHECK-NEXT: %1 = flow.dispatch @main_ex_dispatch_1::@main_ex_dispatch_1[%c2 : index](%x)
// CHECK-NEXT: %2 = flow.dispatch @main_ex_dispatch_0::@main_ex_dispatch_0[%c2 : index](%y)
func.func @main(%x: !t, %y: !t) -> (!t, !t, !t) {
  %0 = stablehlo.abs %x : !t
  %1 = stablehlo.negate %x : !t
  %2 = stablehlo.abs %y : !t
  return %0, %1, %2 : !t, !t, !t
}

// CHECK-LABEL: @effects
// CHECK-NEXT: flow.dispatch.region
func.func @effects(%n: index, %x: !t) {
  // expected-remark @+1 {{not outlined: it has effects or uses a symbol}}
  flow.dispatch.region[%n : index](%a = %x : !t) {
    check.expect_eq %a, %a : !t
    flow.return
  }
  return
}
