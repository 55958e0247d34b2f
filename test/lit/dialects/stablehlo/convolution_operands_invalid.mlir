// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @features(%x: tensor<1x3xf32>, %k: tensor<2x2xf32>) {
  // expected-error @+1 {{the kernel takes 2 features, but the input has 3}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<1x3xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @ranks(%x: tensor<1x2xf32>, %k: tensor<2xf32>) {
  // expected-error @+1 {{must have one rank}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<1x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @elements(%x: tensor<1x2xf32>, %k: tensor<2x2xf16>) {
  // expected-error @+1 {{must have one element type}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (tensor<1x2xf32>, tensor<2x2xf16>) -> tensor<1x2xf32>
  return
}

// -----

func.func @uneven_groups(%x: tensor<3x3xf32>) {
  // expected-error @+1 {{the batch (3) cannot be split into 2 groups}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 2, feature_group_count = 1} : tensor<3x3xf32>
  return
}

// -----

func.func @both_groups(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{only one of the group counts may exceed 1}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 2, feature_group_count = 2} : tensor<4x4xf32>
  return
}
