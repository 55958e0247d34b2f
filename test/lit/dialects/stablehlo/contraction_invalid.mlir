// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @sizes_differ(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{the contracting sizes must agree, not be [2] and [3]}}
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0] : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @axis_twice(%a: tensor<5x2x3xf32>, %b: tensor<5x3x?xf32>) {
  // expected-error @+1 {{dimensions of lhs [0, 0] must not repeat}}
  %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [0] x [1] : (tensor<5x2x3xf32>, tensor<5x3x?xf32>) -> tensor<5x2x?xf32>
  return
}

// -----

func.func @misspelt_clause(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{did you mean 'contracting_dims'?}}
  %0 = stablehlo.dot_general %a, %b, contracting_dim = [1] x [0] : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @nothing_contracted(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{expected ', contracting_dims}}
  %0 = stablehlo.dot_general %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @three_precisions(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{at most 2 entries}}
  %0 = stablehlo.dot %a, %b, precision = [HIGH, HIGH, HIGH] : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @precision_and_algorithm(%a: tensor<5x2x3xf32>, %b: tensor<5x3x?xf32>) {
  // expected-error @+1 {{the precision must be DEFAULT}}
  %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [HIGH, HIGH], algorithm = <lhs_precision_type = tf32, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 2, num_primitive_operations = 3, allow_imprecise_accumulation = false> : (tensor<5x2x3xf32>, tensor<5x3x?xf32>) -> tensor<5x2x?xf32>
  return
}

// -----

func.func @no_components(%a: tensor<5x2x3xf32>, %b: tensor<5x3x?xf32>) {
  // expected-error @+1 {{counts must be positive}}
  %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1], algorithm = <lhs_precision_type = tf32, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 0, num_primitive_operations = 3, allow_imprecise_accumulation = false> : (tensor<5x2x3xf32>, tensor<5x3x?xf32>) -> tensor<5x2x?xf32>
  return
}

// -----

func.func @dot_of_rank_three(%a: tensor<5x2x3xf32>, %b: tensor<5x3x?xf32>) {
  // expected-error @+1 {{must have rank 1 or 2}}
  %0 = stablehlo.dot %a, %b : (tensor<5x2x3xf32>, tensor<5x3x?xf32>) -> tensor<5x2x?xf32>
  return
}

// -----

func.func @formula_without_result(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{a term for each operand and the result}}
  %0 = stablehlo.einsum %a, %b, config = "ij,j" : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @term_of_wrong_rank(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{'jk' does not fit a tensor of rank 1}}
  %0 = stablehlo.einsum %a, %b, config = "ij,jk->i" : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @label_of_two_sizes(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{'i' cannot have both the sizes 2 and 3}}
  %0 = stablehlo.einsum %a, %b, config = "ij,i->i" : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @unknown_label(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{each label of the result must be one of an operand}}
  %0 = stablehlo.einsum %a, %b, config = "ij,j->k" : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}
