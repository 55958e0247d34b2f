// A function that calls another stays a dispatch, and still runs.
// RUN: irkit-opt --split-input-file --pass inline-dispatches --remarks --verify-diagnostics %s | FileCheck %s
// RUN: irkit-opt --split-input-file --pass lower-to-dispatch --remarks --verify-diagnostics %s | FileCheck %s

// CHECK: flow.executable @ex
flow.executable @ex {
  flow.dispatch.entry @f
  module {
    func.func private @helper(%a: tensor<f32>) -> tensor<f32> {
      return %a : tensor<f32>
    }
    func.func @f(%a: tensor<f32>) -> tensor<f32> {
      %0 = call @helper(%a) : (tensor<f32>) -> tensor<f32>
      return %0 : tensor<f32>
    }
  }
}

func.func @main(%n: index, %x: tensor<f32>) -> tensor<f32> {
  // CHECK: flow.dispatch @ex::@f
  // expected-remark-re @+1 {{not {{inlined: .* uses a symbol|lowered: it is not one block of HLO ops}}}}
  %0 = flow.dispatch @ex::@f[%n : index](%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
