// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @result(%x: tensor<2x2x2xf32>) {
  // expected-error @+1 {{the result must be (tensor<2x1x2xf32>)}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : tensor<2x2x2xf32>
  return
}

// -----

func.func @stride(%x: tensor<1x1x1xf32>) {
  // expected-error @+1 {{the strides must be positive}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [0]}
    {batch_group_count = 1, feature_group_count = 1} : tensor<1x1x1xf32>
  return
}

// -----

func.func @padding(%x: tensor<1x1xf32>) {
  // expected-error @+1 {{padding must be a tensor<0x2xi64>}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {pad = [[0, 0]]}
    {batch_group_count = 1, feature_group_count = 1} : tensor<1x1xf32>
  return
}

// -----

func.func @keyword(%x: tensor<1x1xf32>) {
  // expected-error @+1 {{a window has no 'strides'; did you mean 'stride'?}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {strides = []}
}

// -----

func.func @layout(%x: tensor<1x1xf32>) {
  // expected-error @+1 {{expected each of b, f once}}
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, b]x[i, o]->[b, f], window = {}
}
