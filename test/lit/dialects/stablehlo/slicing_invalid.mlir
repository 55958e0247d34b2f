// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @slice_past_the_end(%x: tensor<4xf32>) {
  // expected-error @+1 {{2:5 is no range within a size of 4}}
  %0 = stablehlo.slice %x [2:5] : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_without_a_step(%x: tensor<4xf32>) {
  // expected-error @+1 {{the strides must be positive}}
  %0 = stablehlo.slice %x [0:4:0] : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @slice_of_another_rank(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{start_indices must have 2 entries, not 1}}
  %0 = stablehlo.slice %x [0:4] : (tensor<4x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @dynamic_slice_too_large(%x: tensor<4xf32>, %i: tensor<i32>) {
  // expected-error @+1 {{the slice sizes [5] must fit in [4]}}
  %0 = stablehlo.dynamic_slice %x, %i, sizes = [5] : (tensor<4xf32>, tensor<i32>) -> tensor<5xf32>
  return
}

// -----

func.func @starts_of_two_types(%x: tensor<4x4xf32>, %i: tensor<i32>, %j: tensor<i64>) {
  // expected-error @+1 {{the start indices must have one element type}}
  %0 = stablehlo.dynamic_slice %x, %i, %j, sizes = [1, 1] : (tensor<4x4xf32>, tensor<i32>, tensor<i64>) -> tensor<1x1xf32>
  return
}

// -----

func.func @update_too_large(%x: tensor<4xf32>, %u: tensor<5xf32>, %i: tensor<i32>) {
  // expected-error @+1 {{the update's shape [5] must fit in [4]}}
  %0 = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<4xf32>, tensor<5xf32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @start_that_is_a_vector(%x: tensor<4xf32>, %u: tensor<2xf32>, %i: tensor<1xi32>) {
  // expected-error @+1 {{the start indices must have rank 0}}
  %0 = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<4xf32>, tensor<2xf32>, tensor<1xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @concatenate_unlike_rows(%x: tensor<2x3xf32>, %y: tensor<2x4xf32>) {
  // expected-error @+1 {{[2, 3] and [2, 4] must differ in dimension 0 alone}}
  %0 = stablehlo.concatenate %x, %y, dim = 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @reverse_twice(%x: tensor<4xf32>) {
  // expected-error @+1 {{dimensions [0, 0] must not repeat}}
  %0 = stablehlo.reverse %x, dims = [0, 0] : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @iota_along_no_axis() {
  // expected-error @+1 {{the dimension [1] must be in [0, 1)}}
  %0 = stablehlo.iota dim = 1 : tensor<4xf32>
  return
}

// -----

func.func @iota_of_unknown_length() {
  // expected-error @+1 {{the result's shape must be static}}
  %0 = stablehlo.iota dim = 0 : tensor<?xf32>
  return
}

// -----

func.func @negative_broadcast(%x: tensor<f32>) {
  // expected-error @+1 {{the sizes [-2] must not be negative}}
  %0 = stablehlo.broadcast %x, sizes = [-2] : (tensor<f32>) -> tensor<2xf32>
  return
}
