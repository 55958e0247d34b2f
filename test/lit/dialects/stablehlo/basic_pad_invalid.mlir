// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @value(%x: tensor<2xf32>) {
  // expected-error @+1 {{the padding value must have rank 0}}
  %0 = stablehlo.pad %x, %x, low = [0], high = [0], interior = [0] : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @rank(%x: tensor<2xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{high padding must have 1 entries, not 2}}
  %0 = stablehlo.pad %x, %v, low = [0], high = [0, 0], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @interior(%x: tensor<2xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{interior padding must not be negative}}
  %0 = stablehlo.pad %x, %v, low = [0], high = [0], interior = [-1] : (tensor<2xf32>, tensor<f32>) -> tensor<1xf32>
  return
}

// -----

func.func @crop(%x: tensor<2xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{the padding leaves a size of -1}}
  %0 = stablehlo.pad %x, %v, low = [-3], high = [0], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<0xf32>
  return
}
