// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @axis_out_of_range(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{dimensions [2] must be in [0, 2)}}
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [2] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @wrong_result(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{the result must be (tensor<2xf32>)}}
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<3xf32>
  return
}

// -----

func.func @not_commutative(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{'applies' takes a commutative HLO op}}
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.subtract across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @narrower_region(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{to which f32 cannot be promoted}}
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf16>
  reducer(%a: tensor<f16>, %b: tensor<f16>) {
    %sum = stablehlo.add %a, %b : tensor<f16>
    stablehlo.return %sum : tensor<f16>
  }
  return
}

// -----

func.func @region_on_vectors(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{its region must work on single elements}}
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf32>
  reducer(%a: tensor<5xf32>, %b: tensor<5xf32>) {
    %sum = stablehlo.add %a, %b : tensor<5xf32>
    stablehlo.return %sum : tensor<5xf32>
  }
  return
}

// -----

func.func @initial_vector(%x: tensor<4xf32>, %zero: tensor<1xf32>) {
  // expected-error @+1 {{an initial value must have the shape of tensor<f32>}}
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<1xf32>) -> tensor<f32>
  return
}

// -----

func.func @other_expressed_type(%x: tensor<4x!quant.uniform<i8:f32, 0.5>>, %zero: tensor<!quant.uniform<i8:f32, 0.5>>) {
  // expected-error @+1 {{cannot be promoted}}
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<4x!quant.uniform<i8:f32, 0.5>>, tensor<!quant.uniform<i8:f32, 0.5>>) -> tensor<!quant.uniform<i16:f64, 0.5>>
  reducer(%a: tensor<!quant.uniform<i16:f64, 0.5>>, %b: tensor<!quant.uniform<i16:f64, 0.5>>) {
    %sum = stablehlo.add %a, %b : tensor<!quant.uniform<i16:f64, 0.5>>
    stablehlo.return %sum : tensor<!quant.uniform<i16:f64, 0.5>>
  }
  return
}

// -----

func.func @window_of_lower_rank(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{window_dimensions must have 2 entries}}
  %0 = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 1>} : (tensor<2x?xf32>, tensor<f32>) -> tensor<2x?xf32>
  return
}

// -----

func.func @stride_of_zero(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{the strides must be positive}}
  %0 = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 1, 1>, window_strides = array<i64: 0, 1>} : (tensor<2x?xf32>, tensor<f32>) -> tensor<2x?xf32>
  return
}
