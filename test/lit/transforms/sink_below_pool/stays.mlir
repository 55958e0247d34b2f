// RUN: irkit-opt %s > %t
// RUN: irkit-opt --pass sink-below-pool %s | diff %t -

func.func @a_bias_that_varies_along_the_window(%x: tensor<2xf32>) -> tensor<1xf32> {
  %bias = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.add %x, %bias : tensor<2xf32>
  %y = "stablehlo.reduce_window"(%0, %lowest) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %max = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<2xf32>, tensor<f32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

func.func @a_window_that_meets_padding_alone(%x: tensor<2xf32>) -> tensor<3xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<2xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.maximum %x, %zeros : tensor<2xf32>
  %y = "stablehlo.reduce_window"(%0, %lowest) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %max = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) {window_dimensions = array<i64: 2>, padding = dense<[[2, 0]]> : tensor<1x2xi64>}
    : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}
