// RUN: ROUNDTRIP

// CHECK: flow.variable @"a/b" dense<1> : tensor<2xi32> attributes {sym_visibility = "private"}
flow.variable @"a/b" dense<1> : tensor<2xi32> attributes {sym_visibility = "private"}
// CHECK-NEXT: flow.variable @state mutable init(@first) : f32
flow.variable @state mutable init(@first) : f32
func.func private @first() -> f32

func.func @access() {
  // CHECK: %0 = flow.variable.load @state : f32
  %0 = flow.variable.load @state : f32
  // CHECK-NEXT: flow.variable.store %0, @state : f32
  flow.variable.store %0, @state : f32
  // CHECK-NEXT: %p = flow.variable.address @state : !iree.ptr<f32>
  %p = flow.variable.address @state : !iree.ptr<f32>
  // CHECK-NEXT: %1 = flow.variable.load.indirect %p : !iree.ptr<f32> -> f32
  %1 = flow.variable.load.indirect %p : !iree.ptr<f32> -> f32
  // CHECK-NEXT: flow.variable.store.indirect %1, %p : f32 -> !iree.ptr<f32>
  flow.variable.store.indirect %1, %p : f32 -> !iree.ptr<f32>
  return
}
