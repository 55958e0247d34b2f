// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @window(%x: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{window_dimensions must have 1 entries, not 2}}
  %0 = "stablehlo.reduce_window"(%x, %v) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 2, 2>} : (tensor<4xf32>, tensor<f32>) -> tensor<3xf32>
  return
}

// -----

func.func @arguments(%x: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{the region's arguments must be (tensor<f32>, tensor<f32>)}}
  %0 = "stablehlo.reduce_window"(%x, %v) ({
  ^bb0(%a: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<f32>) -> tensor<3xf32>
  return
}

// -----

func.func @narrowing(%x: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{f32 cannot be promoted}}
  %0 = "stablehlo.reduce_window"(%x, %v) ({
  ^bb0(%a: tensor<f16>, %b: tensor<f16>):
    stablehlo.return %a : tensor<f16>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<f32>) -> tensor<3xf16>
  return
}

// -----

func.func @initial_value(%x: tensor<4xf32>) {
  // expected-error @+1 {{an initial value must have the shape of}}
  %0 = "stablehlo.reduce_window"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

%0 = flow.ex.stream.fragment() -> tensor<f32> {
  %1 = stablehlo.constant dense<1.0> : tensor<f32>
  // expected-error @+1 {{it must end the region of an HLO op}}
  stablehlo.return %1 : tensor<f32>
}
