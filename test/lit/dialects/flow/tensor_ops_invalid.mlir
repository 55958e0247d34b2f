// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @reshape(%x: tensor<2xf32>) {
  // expected-error @+1 {{differ in their number of elements}}
  %0 = flow.tensor.reshape %x : tensor<2xf32> -> tensor<3xf32>
  return
}

// -----

func.func @load(%x: tensor<2xf32>) {
  // expected-error @+1 {{the indices must have 1 entries, not 0}}
  %0 = flow.tensor.load %x : tensor<2xf32>
  return
}

// -----

func.func @store(%v: f32, %x: tensor<f32>, %i: index) {
  // expected-error @+1 {{the indices must have 0 entries, not 1}}
  %0 = flow.tensor.store %v, %x[%i] : tensor<f32>
  return
}

// -----

func.func @splat(%v: f32) {
  // expected-error @+1 {{the result's shape must be static}}
  %0 = flow.tensor.splat %v : tensor<?xf32>
  return
}

// -----

func.func @slice(%x: tensor<2xf32>, %i: index) {
  // expected-error @+1 {{a tensor<3xf32> does not fit in a tensor<2xf32>}}
  %0 = flow.tensor.slice %x[%i for %i] : tensor<2xf32> -> tensor<3xf32>
  return
}

// -----

func.func @update(%part: tensor<1xi32>, %x: tensor<2xf32>, %i: index) {
  // expected-error @+1 {{the tensors must have one element type}}
  %0 = flow.tensor.update %part, %x[%i] : tensor<1xi32> -> tensor<2xf32>
  return
}
