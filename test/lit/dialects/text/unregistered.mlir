// An op that nobody defines is printed as it came, and no pass drops it.
// RUN: irkit-opt --allow-unregistered-dialect -p compile %s | FileCheck %s

func.func @main(%x: tensor<f32>) {
  // CHECK: %0 = "made.up"(%x) {mode = #made.up<a, [1]>} : (tensor<f32>) -> !made.thing
  %0 = "made.up"(%x) {mode = #made.up<a, [1]>} : (tensor<f32>) -> !made.thing
  return
}
