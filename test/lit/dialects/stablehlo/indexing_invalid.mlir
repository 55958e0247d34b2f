// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @axis_with_no_role(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @+1 {{must have 2 entries in all}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 6>}> : (tensor<4x6xf32>, tensor<3xi32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @wide_collapsed_axis(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @+1 {{its slice size must be at most 1}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 2, 6>}> : (tensor<4x6xf32>, tensor<3xi32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @slice_too_large(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @+1 {{the slice sizes [1, 7] must fit in [4, 6]}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 7>}> : (tensor<4x6xf32>, tensor<3xi32>) -> tensor<3x7xf32>
  return
}

// -----

func.func @long_index_vector(%x: tensor<4x6xf32>, %i: tensor<3x2xi32>) {
  // expected-error @+1 {{start_index_map must have 2 entries, not 1}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 6>}> : (tensor<4x6xf32>, tensor<3x2xi32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @float_indices(%x: tensor<4x6xf32>, %i: tensor<3xf32>) {
  // expected-error @+1 {{the indices must be signed integer or unsigned integer}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 6>}> : (tensor<4x6xf32>, tensor<3xf32>) -> tensor<3x6xf32>
  return
}

// -----

func.func @unsorted_offsets(%x: tensor<4x6xf32>, %i: tensor<3xi32>) {
  // expected-error @+1 {{offset_dims [2, 1] must be sorted}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [2, 1], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 6>}> : (tensor<4x6xf32>, tensor<3xi32>) -> tensor<3x6x1xf32>
  return
}

// -----

func.func @unlike_batches(%x: tensor<4x6xf32>, %i: tensor<3x1xi32>) {
  // expected-error @+1 {{must agree in size, not [4] and [3]}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<4x6xf32>, tensor<3x1xi32>) -> tensor<3xf32>
  return
}

// -----

func.func @indexed_batch(%x: tensor<4x6xf32>, %i: tensor<4x1xi32>) {
  // expected-error @+1 {{start_index_map and operand_batching_dims must share no axis}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<4x6xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @batch_along_the_vector(%x: tensor<4x6xf32>, %i: tensor<4x1xi32>) {
  // expected-error @+1 {{must not hold index_vector_dim}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [1], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 1>}> : (tensor<4x6xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @select_within_the_batch(%x: tensor<4x6xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{batch_dims must exceed neither dim}}
  %0 = "stablehlo.torch_index_select"(%x, %i) <{batch_dims = 1, dim = 0}> : (tensor<4x6xf32>, tensor<4xi32>) -> tensor<6xf32>
  return
}

// -----

func.func @an_update_too_few(%x: tensor<4x6xf32>, %i: tensor<3xi32>, %u: tensor<2x6xf32>) {
  // expected-error @+1 {{the updates must have the shape [3, ?], not [2, 6]}}
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<3xi32>, tensor<2x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @window_too_large(%x: tensor<4x6xf32>, %i: tensor<3xi32>, %u: tensor<3x7xf32>) {
  // expected-error @+1 {{the window of updates [7] must fit in [6]}}
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<3xi32>, tensor<3x7xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @narrower_region(%x: tensor<4x6xf32>, %i: tensor<3xi32>, %u: tensor<3x6xf32>) {
  // expected-error @+1 {{f32 cannot be promoted}}
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f16>, %new: tensor<f16>):
    stablehlo.return %new : tensor<f16>
  }) : (tensor<4x6xf32>, tensor<3xi32>, tensor<3x6xf32>) -> tensor<4x6xf16>
  return
}
