// As irkit 0.1.0 printed it. Users keep such files, so this one is never regenerated.
module {
  dispatch.kernel @conv2x2_bias_relu(%arg0: tensor<1x4x4x1xf32>, %arg1: tensor<2x2x1x1xf32>) attributes {algorithm = "im2col"} {
    %v3 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[0, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x1xf32>, tensor<2x2x1x1xf32>) -> tensor<1x4x4x1xf32>
    %v5 = stablehlo.constant dense<1.000000e+00> : tensor<1x4x4x1xf32>
    %v6 = stablehlo.add %v3, %v5 : tensor<1x4x4x1xf32>
    %v8 = stablehlo.constant dense<0.000000e+00> : tensor<1x4x4x1xf32>
    %v9 = stablehlo.maximum %v6, %v8 : tensor<1x4x4x1xf32>
    dispatch.return %v9 : tensor<1x4x4x1xf32>
  }
  dispatch.kernel @conv1x1(%arg0: tensor<1x4x4x1xf32>, %arg1: tensor<1x1x1x1xf32>) attributes {algorithm = "matmul"} {
    %v11 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x4x1xf32>
    dispatch.return %v11 : tensor<1x4x4x1xf32>
  }
  dispatch.kernel @max_pool(%arg0: tensor<1x4x4x1xf32>) attributes {algorithm = "separable"} {
    %v12 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %v16 = "stablehlo.reduce_window"(%arg0, %v12) <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>, padding = dense<0> : tensor<4x2xi64>}> ({
    ^bb0(%v13: tensor<f32>, %v14: tensor<f32>):
      %v15 = stablehlo.maximum %v13, %v14 : tensor<f32>
      stablehlo.return %v15 : tensor<f32>
    }) : (tensor<1x4x4x1xf32>, tensor<f32>) -> tensor<1x2x2x1xf32>
    dispatch.return %v16 : tensor<1x2x2x1xf32>
  }
  func.func @main(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32> {
    %v2 = stablehlo.constant dense<[[[[1.000000e+00]], [[2.000000e+00]]], [[[0.000000e+00]], [[-1.000000e+00]]]]> : tensor<2x2x1x1xf32>
    %arena = dispatch.arena 128
    %scratch = dispatch.arena 384 scratch
    %v9 = dispatch.view %arena[0] : memref<1x4x4x1xf32>
    %0 = dispatch.view %scratch[0] : memref<384xi8>
    dispatch.launch @conv2x2_bias_relu ins(%x, %v2) outs(%v9) scratch(%0)
    %v10 = stablehlo.constant dense<3.000000e+00> : tensor<1x1x1x1xf32>
    %v11 = dispatch.view %arena[64] : memref<1x4x4x1xf32>
    dispatch.launch @conv1x1 ins(%v9, %v10) outs(%v11)
    %v16 = dispatch.view %arena[0] : memref<1x2x2x1xf32>
    %1 = dispatch.view %scratch[0] : memref<64xi8>
    dispatch.launch @max_pool ins(%v11) outs(%v16) scratch(%1)
    %v16_1 = dispatch.read %v16 : memref<1x2x2x1xf32> -> tensor<1x2x2x1xf32>
    return %v16_1 : tensor<1x2x2x1xf32>
  }
}
