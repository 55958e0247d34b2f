// RUN: ROUNDTRIP

// CHECK: flow.executable @ex attributes {sym_visibility = "private"} {
flow.executable @ex attributes {sym_visibility = "private"} {
  // CHECK-NEXT: flow.dispatch.entry @f{{$}}
  flow.dispatch.entry @f
  // CHECK-NEXT: flow.dispatch.entry @f as("alias") attributes {note}
  flow.dispatch.entry @f as("alias") attributes {note}
  module {
    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      return %x : tensor<f32>
    }
  }
}

func.func @main(%n: index, %x: tensor<f32>) {
  // CHECK: %0:2 = flow.dispatch.region[%n : index](%a = %x : tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %0:2 = flow.dispatch.region[%n : index](%a = %x : tensor<f32>) -> (tensor<f32>, tensor<f32>) {
    // CHECK-NEXT: flow.return %a, %a : tensor<f32>, tensor<f32>
    flow.return %a, %a : tensor<f32>, tensor<f32>
  }
  // CHECK: flow.ex.stream.fragment(%m = %n : index, %b = %0#1 : tensor<f32>) {
  flow.ex.stream.fragment(%m = %n : index, %b = %0#1 : tensor<f32>) {
    // CHECK-NEXT: %1 = flow.dispatch @ex::@alias[%m : index](%b) : (tensor<f32>) -> tensor<f32>
    %1 = flow.dispatch @ex::@alias[%m : index](%b) : (tensor<f32>) -> tensor<f32>
    flow.return
  }
  return
}
