// RUN: irkit-opt --pass lower-to-dispatch %s | FileCheck %s

// A name leaves out views and repeats, unless views are all there is. Only a layer has a bias.
// CHECK: dispatch.launch @dot_bias_multiply_tanh ins
// CHECK: dispatch.launch @transpose ins
// CHECK: dispatch.launch @add ins
func.func @main(%x: tensor<16xf32>, %w: tensor<4x4xf32>, %i: tensor<i32>) -> (tensor<4x4xf32>, tensor<4x4xf32>, tensor<i32>) {
  %half = stablehlo.constant dense<0.5> : tensor<4x4xf32>
  %0 = stablehlo.reshape %x : (tensor<16xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = stablehlo.add %1, %half : tensor<4x4xf32>
  %3 = stablehlo.multiply %2, %2 : tensor<4x4xf32>
  %4 = stablehlo.multiply %3, %3 : tensor<4x4xf32>
  %5 = stablehlo.tanh %4 : tensor<4x4xf32>
  %6 = stablehlo.transpose %w, dims = [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %7 = stablehlo.add %i, %one : tensor<i32>
  return %5, %6, %7 : tensor<4x4xf32>, tensor<4x4xf32>, tensor<i32>
}
