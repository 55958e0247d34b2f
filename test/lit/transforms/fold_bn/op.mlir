// RUN: irkit-opt --split-input-file --pass fold-bn %s | FileCheck %s

// The scale is [3, 1] / sqrt([3.75, 0] + 0.25) = [1.5, 2], and the bias (1 - 3) * scale + 10.
// CHECK-NOT: flow.variable
flow.variable @kernel dense<[[2.0, 4.0]]> : tensor<1x2xf32>

!v = tensor<2xf32>
func.func @main(%x: tensor<1x1xf32>) -> tensor<1x2xf32> {
  // CHECK: [[KERNEL:%.+]] = stablehlo.constant dense<{{\[\[}}3.000000e+00, 8.000000e+00]]>
  // CHECK-NEXT: %0 = stablehlo.convolution(%x, [[KERNEL]])
  // CHECK-NEXT: stablehlo.constant dense<[7.000000e+00, 6.000000e+00]>
  // CHECK-NEXT: [[BIAS:%.+]] = stablehlo.broadcast_in_dim
  // CHECK-NEXT: %y = stablehlo.add %0, [[BIAS]]
  // CHECK-NEXT: return %y
  %k = flow.variable.load @kernel : tensor<1x2xf32>
  %bias = stablehlo.constant dense<1.0> : tensor<1x2xf32>
  %scale = stablehlo.constant dense<[3.0, 1.0]> : !v
  %offset = stablehlo.constant dense<10.0> : !v
  %mean = stablehlo.constant dense<3.0> : !v
  %variance = stablehlo.constant dense<[3.75, 0.0]> : !v
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<1x1xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
  %1 = stablehlo.add %0, %bias : tensor<1x2xf32>
  %y = "stablehlo.batch_norm_inference"(%1, %scale, %offset, %mean, %variance)
    {epsilon = 0.25 : f32, feature_index = 1} : (tensor<1x2xf32>, !v, !v, !v, !v) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
