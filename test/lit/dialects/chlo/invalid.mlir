// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @f(%i: tensor<4xi32>) {
  // expected-error @+1 {{must be float, not i32}}
  %0 = chlo.erf %i : tensor<4xi32> -> tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %m: tensor<4x3xf32>) {
  // expected-error @+1 {{[4] and [4, 3] do not broadcast}}
  %0 = chlo.broadcast_add %x, %m : (tensor<4xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %m: tensor<4x3xf32>) {
  // expected-error @+1 {{must be in [0, 2)}}
  %0 = chlo.broadcast_add %x, %m {broadcast_dimensions = array<i64: 2>} : (tensor<4xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>, %m: tensor<4x3xf32>) {
  // expected-error @+1 {{must have 1 entries}}
  %0 = chlo.broadcast_add %x, %m {broadcast_dimensions = array<i64: 0, 1>} : (tensor<4xf32>, tensor<4x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{not f32}}
  %0 = chlo.broadcast_xor %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{a row of [4] has no top 5}}
  %0:2 = chlo.top_k(%x, k = 5) : tensor<4xf32> -> (tensor<5xf32>, tensor<5xi32>)
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{the operand must have an axis}}
  %0:2 = chlo.top_k(%x, k = 1) : tensor<f32> -> (tensor<1xf32>, tensor<1xi32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected a count of elements}}
  %0:2 = chlo.top_k(%x, k = -1) : tensor<4xf32> -> (tensor<4xf32>, tensor<4xi32>)
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{k must not be negative}}
  %0:2 = "chlo.top_k"(%x) {k = -1} : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi32>)
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{the value must be a tensor}}
  %0 = "chlo.constant"() {value = 1.0 : f32} : () -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result must be (tensor<4xi32>)}}
  %0 = "chlo.constant_like"(%x) {value = 7 : i32} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
