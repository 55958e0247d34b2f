// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @size_of_no_axis(%x: tensor<?xf32>) {
  // expected-error @+1 {{the dimension [1] must be in [0, 1)}}
  %0 = stablehlo.get_dimension_size %x, dim = 1 : (tensor<?xf32>) -> tensor<i32>
  return
}

// -----

func.func @size_of_64_bits(%x: tensor<4xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{the size must be (tensor<i32>)}}
  %0 = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i64>) -> tensor<?xf32>
  return
}

// -----

func.func @broadcast_that_shrinks(%x: tensor<4xf32>, %s: tensor<1xi32>) {
  // expected-error @+1 {{the result must be (tensor<4xf32>)}}
  %0 = stablehlo.dynamic_broadcast_in_dim %x, %s, dims = [0] : (tensor<4xf32>, tensor<1xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @contradictory_hints(%x: tensor<?xf32>, %s: tensor<1xi32>) {
  // expected-error @+1 {{the known dimensions [0, 0] must not repeat}}
  %0 = stablehlo.dynamic_broadcast_in_dim %x, %s, dims = [0] {known_expanding_dimensions = array<i64: 0>, known_nonexpanding_dimensions = array<i64: 0>} : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return
}

// -----

func.func @sizes_for_another_rank(%x: tensor<?xf32>, %s: tensor<3xi32>) {
  // expected-error @+1 {{the sizes must have the shape [2], not [3]}}
  %0 = stablehlo.dynamic_reshape %x, %s : (tensor<?xf32>, tensor<3xi32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @reshape_that_loses_elements(%x: tensor<5xf32>, %s: tensor<2xi32>) {
  // expected-error @+1 {{differ in their number of elements}}
  %0 = stablehlo.dynamic_reshape %x, %s : (tensor<5xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @iota_of_booleans(%s: tensor<1xi32>) {
  // expected-error @+1 {{the result must be signed integer or}}
  %0 = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xi32>) -> tensor<?xi1>
  return
}

// -----

func.func @padding_with_a_vector(%x: tensor<4xf32>, %s: tensor<1xi32>) {
  // expected-error @+1 {{the padding value must have rank 0}}
  %0 = stablehlo.dynamic_pad %x, %x, %s, %s, %s : (tensor<4xf32>, tensor<4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
  return
}

// -----

func.func @float_limits(%x: tensor<4xf32>, %s: tensor<1xf32>) {
  // expected-error @+1 {{the sizes must be signed integer or}}
  %0 = stablehlo.real_dynamic_slice %x, %s, %s, %s : (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @gather_of_another_batch(%x: tensor<4x6xf32>, %s: tensor<2xi32>) {
  // expected-error @+1 {{the result must be (tensor<2x?xf32>)}}
  %0 = "stablehlo.dynamic_gather"(%x, %s, %s) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}> : (tensor<4x6xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<3x?xf32>
  return
}

// -----

func.func @kernel_for_other_features(%x: tensor<1x1x5xf32>, %w: tensor<1x2x3xf32>, %p: tensor<1x2xi32>) {
  // expected-error @+1 {{the kernel takes 2 features}}
  %0 = "stablehlo.dynamic_conv"(%x, %w, %p) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, feature_group_count = 1 : i64}> : (tensor<1x1x5xf32>, tensor<1x2x3xf32>, tensor<1x2xi32>) -> tensor<1x1x?xf32>
  return
}
