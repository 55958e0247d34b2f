// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @features_differ(%x: tensor<1x8x2xf32>, %w: tensor<3x5x4xf32>) {
  // expected-error @+1 {{the kernel takes 5 features, but the input has 2}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x5x4xf32>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @elements_differ(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf16>) {
  // expected-error @+1 {{must have one element type}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf16>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @batch_does_not_split(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @+1 {{the batch (1) cannot be split into 2 groups}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @both_kinds_of_group(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @+1 {{only one of the group counts may exceed 1}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 2 : i64, feature_group_count = 2 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @too_many_strides(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @+1 {{the strides must have 1 entries}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [1, 1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @misspelt_entry(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @+1 {{did you mean 'stride'?}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {strides = [1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}

// -----

func.func @label_twice(%x: tensor<1x8x2xf32>, %w: tensor<3x2x4xf32>) {
  // expected-error @+1 {{expected each of b, 0, f once}}
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 0]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x8x2xf32>, tensor<3x2x4xf32>) -> tensor<1x?x4xf32>
  return
}
