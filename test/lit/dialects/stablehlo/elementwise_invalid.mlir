// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{must be boolean or signed integer or unsigned integer, not f32}}
  %0 = stablehlo.and %x, %x : tensor<4xf32>
  return
}

// -----

func.func @f(%i: tensor<4xi32>) {
  // expected-error @+1 {{must be float, not i32}}
  %0 = stablehlo.ceil %i : tensor<4xi32>
  return
}

// -----

func.func @f(%u: tensor<ui8>) {
  // expected-error @+1 {{not ui8}}
  %0 = stablehlo.sign %u : tensor<ui8>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{must have one element type}}
  %0 = stablehlo.power %x, %i : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{must have one shape, not [4] and [3]}}
  %0 = stablehlo.atan2 %x, %y : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result must be (tensor<4xi1>)}}
  %0 = stablehlo.is_finite %x : tensor<4xf32>
  return
}

// -----

func.func @f(%h: tensor<f16>) {
  // expected-error @+1 {{must be f32 or f64, not f16}}
  %0 = stablehlo.complex %h, %h : (tensor<f16>, tensor<f16>) -> tensor<complex<f32>>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{no other mode takes them}}
  %0 = stablehlo.tan %x {result_accuracy = #stablehlo.result_accuracy<ulps = 1, mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{a tolerance must not be negative}}
  %0 = stablehlo.tan %x {result_accuracy = #stablehlo.result_accuracy<atol = -1.0, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a #stablehlo.result_accuracy_mode}}
  %0 = stablehlo.tan %x {result_accuracy = #stablehlo.result_accuracy<mode = 1>} : tensor<4xf32>
  return
}

// -----

func.func @f(%i: tensor<4xi32>) {
  // expected-error @+1 {{i32 cannot be compared as UNSIGNED}}
  %0 = stablehlo.compare LT, %i, %i, UNSIGNED : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{the predicate must be boolean}}
  %0 = stablehlo.select %i, %x, %x : tensor<4xi32>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %p: tensor<1xi1>) {
  // expected-error @+1 {{must have one shape}}
  %0 = stablehlo.select %p, %x, %x : tensor<1xi1>, tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{the operand and its bounds must have one shape}}
  %0 = stablehlo.clamp %x, %s, %x : (tensor<4xf32>, tensor<f32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{exponent_bits must be positive}}
  %0 = stablehlo.reduce_precision %x, format = e0m3 : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{mantissa_bits must not be negative}}
  %0 = "stablehlo.reduce_precision"(%x) {exponent_bits = 2 : i32, mantissa_bits = -1 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a format such as e5m10}}
  %0 = stablehlo.reduce_precision %x, format = half : tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{last size must be 2, but its shape is [4]}}
  %0 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<f64>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{both types must be complex or neither}}
  %0 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<complex<f64>>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{do not make whole elements of 6}}
  %0 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4x5xf6E2M3FN>
  return
}
