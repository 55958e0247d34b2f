// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @pair(%x: tensor<f32>, %y: tensor<f64>) {
  // expected-error @+1 {{the second operand must be (tensor<f32>)}}
  "check.expect_eq"(%x, %y) : (tensor<f32>, tensor<f64>) -> ()
  return
}

// -----

func.func @constant(%x: tensor<f32>) {
  // expected-error @+1 {{the expected value must be a tensor<f32>}}
  check.expect_eq_const(%x, dense<1> : tensor<i32>) : tensor<f32>
  return
}

// -----

func.func @truth(%x: f32) {
  // expected-error @+1 {{the operand must be an integer}}
  check.expect_true(%x) : f32
  return
}
