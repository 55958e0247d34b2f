// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @shapes(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{the operands must have one shape, not [2] and [3]}}
  %0 = stablehlo.add %x, %y : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @elements(%x: tensor<f32>, %y: tensor<f64>) {
  // expected-error @+1 {{must have one element type, not f32 and f64}}
  %0 = stablehlo.multiply %x, %y : (tensor<f32>, tensor<f64>) -> tensor<f32>
  return
}

// -----

func.func @kind(%x: tensor<i32>) {
  // expected-error @+1 {{must be float or complex, not i32}}
  %0 = stablehlo.sqrt %x : tensor<i32>
  return
}

// -----

func.func @abs_of_complex_is_real(%x: tensor<complex<f32>>) {
  // expected-error @+1 {{the result must be (tensor<f32>)}}
  %0 = stablehlo.abs %x : tensor<complex<f32>>
  return
}

// -----

func.func @convert_keeps_the_shape(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result must be (tensor<2xi8>)}}
  %0 = stablehlo.convert %x : (tensor<2xf32>) -> tensor<3xi8>
  return
}

// -----

// expected-error @+1 {{the result must be (tensor<i32>)}}
%0 = "stablehlo.constant"() {value = dense<1> : tensor<i32>} : () -> tensor<f32>

// -----

// expected-error @+1 {{expected a tensor}}
%0 = stablehlo.constant 1 : i32
