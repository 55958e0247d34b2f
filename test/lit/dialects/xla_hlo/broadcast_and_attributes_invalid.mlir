// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func @ranks(%x: tensor<2x2xf32>, %row: tensor<2xf32>) {
  // expected-error @+1 {{operands of different ranks need broadcast_dimensions}}
  %0 = "xla_hlo.add"(%x, %row) : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
}

// -----

func @reordering(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{cannot reorder operands of one rank}}
  %0 = "xla_hlo.add"(%x, %x) {broadcast_dimensions = dense<[1, 0]> : tensor<2xi64>}
    : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
}

// -----

func @result(%x: tensor<2xf32>, %one: tensor<f32>) {
  // expected-error @+1 {{the result must be (tensor<2xf32>)}}
  %0 = "xla_hlo.add"(%x, %one) : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
  return
}

// -----

func @field(%x: tensor<f32>) {
  // expected-error @+1 {{did you mean 'input_batch_dimension'?}}
  %0 = "xla_hlo.convolution"(%x, %x) {dimension_numbers = {input_batch_dim = 0}} : (tensor<f32>, tensor<f32>) -> tensor<f32>
}

// -----

func @enum(%x: tensor<f32>) {
  // expected-error @+1 {{must be one of DEFAULT, HIGH, HIGHEST}}
  %0 = "xla_hlo.convolution"(%x, %x) {precision_config = ["LOW"]} : (tensor<f32>, tensor<f32>) -> tensor<f32>
}
