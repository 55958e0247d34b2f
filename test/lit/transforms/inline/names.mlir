// RUN: irkit-opt --pass inline %s | FileCheck %s

// Each copy is named within its call, unless its name is a whole path already.
// CHECK-DAG: loc("model/first/exp")
// CHECK-DAG: loc("model/second/exp")
// CHECK-DAG: loc("model/tanh")
func.func private @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.exponential %x : tensor<2xf32> loc("exp")
  %1 = stablehlo.tanh %0 : tensor<2xf32> loc("model/tanh")
  return %1 : tensor<2xf32>
}
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @f(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("model/first")
  %1 = call @f(%0) : (tensor<2xf32>) -> tensor<2xf32> loc("model/second")
  return %1 : tensor<2xf32>
}
