// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @broadcast_axes(%x: tensor<2xf32>) {
  // expected-error @+1 {{broadcast_dimensions [2] must be in [0, 2)}}
  %0 = stablehlo.broadcast_in_dim %x, dims = [2] : (tensor<2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @broadcast_rank(%x: tensor<2xf32>) {
  // expected-error @+1 {{broadcast_dimensions must have 1 entries, not 0}}
  %0 = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @broadcast_size(%x: tensor<2xf32>) {
  // expected-error @+1 {{a size of 2 cannot be broadcast to 4}}
  %0 = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @reshape_count(%x: tensor<2xf32>) {
  // expected-error @+1 {{differ in their number of elements}}
  %0 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @reshape_to_dynamic(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result's shape must be static}}
  %0 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @transpose(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{permutation [1, 1] must not repeat}}
  %0 = stablehlo.transpose %x, dims = [1, 1] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
