// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @not_square(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{a must hold square matrices}}
  %0 = stablehlo.cholesky %a : tensor<2x3xf32>
  return
}

// -----

func.func @integer_matrix(%a: tensor<2x2xi32>) {
  // expected-error @+1 {{a must be float or complex}}
  %0 = stablehlo.cholesky %a : tensor<2x2xi32>
  return
}

// -----

func.func @wrong_side(%a: tensor<2x2xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{b of shape [2, 3] does not fit a of shape [2, 2]}}
  %0 = "stablehlo.triangular_solve"(%a, %b) {left_side = false, lower = true, unit_diagonal = false,
    transpose_a = #stablehlo<transpose ADJOINT>} : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @real_fft(%x: tensor<6xf32>) {
  // expected-error @+1 {{takes complex<f32> or complex<f64>, not f32}}
  %0 = stablehlo.fft %x, type = FFT, length = [6] : (tensor<6xf32>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @wrong_length(%x: tensor<6xf32>) {
  // expected-error @+1 {{the operand's shape must end in [7]}}
  %0 = stablehlo.fft %x, type = RFFT, length = [7] : (tensor<6xf32>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @too_many_lengths(%x: tensor<6xf32>) {
  // expected-error @+1 {{more entries than the rank}}
  %0 = stablehlo.fft %x, type = RFFT, length = [1, 6] : (tensor<6xf32>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @normal_integers(%a: tensor<i32>, %shape: tensor<1xi64>) {
  // expected-error @+1 {{a and b must be float}}
  %0 = stablehlo.rng %a, %a, %shape, distribution = NORMAL : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<4xi32>
  return
}

// -----

func.func @shape_of_wrong_rank(%a: tensor<f32>, %shape: tensor<1xi64>) {
  // expected-error @+1 {{the shape must be a list of 2 sizes}}
  %0 = stablehlo.rng %a, %a, %shape, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<2x2xf32>
  return
}

// -----

func.func @state_too_long(%state: tensor<3xui64>) {
  // expected-error @+1 {{the state must be a list of 2, not of [3]}}
  %0:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<3xui64>) -> (tensor<3xui64>, tensor<4xui32>)
  return
}

// -----

func.func @state_too_narrow(%state: tensor<2xui32>) {
  // expected-error @+1 {{the state must be ui64}}
  %0:2 = stablehlo.rng_bit_generator %state, algorithm = DEFAULT : (tensor<2xui32>) -> (tensor<2xui32>, tensor<4xui32>)
  return
}

// -----

func.func @dynamic_bits(%state: tensor<3xui64>) {
  // expected-error @+1 {{the output must have a static shape}}
  %0:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<3xui64>) -> (tensor<3xui64>, tensor<?xui32>)
  return
}

// -----

func.func @features_on_another_axis(%x: tensor<2x3xf32>, %p: tensor<3xf32>) {
  // expected-error @+1 {{the scale must have shape [2], not [3]}}
  %0:3 = "stablehlo.batch_norm_training"(%x, %p, %p) {epsilon = 0.1 : f32, feature_index = 0 : i64}
    : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @gradient_of_another_shape(%x: tensor<2x3xf32>, %p: tensor<3xf32>) {
  // expected-error @+1 {{the operand and the gradient must have one shape}}
  %0:3 = "stablehlo.batch_norm_grad"(%x, %p, %p, %p, %p) {epsilon = 0.1 : f32, feature_index = 1 : i64}
    : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}
