// RUN: irkit-opt --split-input-file --verify-diagnostics %s

!t = tensor<2xf32>
func.func @axis(%x: !t) {
  // expected-error @+1 {{feature_index [1] must be in [0, 1)}}
  %0 = "stablehlo.batch_norm_inference"(%x, %x, %x, %x, %x) {epsilon = 0.5 : f32, feature_index = 1}
    : (!t, !t, !t, !t, !t) -> !t
  return
}

// -----

!t = tensor<2xf32>
func.func @vector(%x: !t, %mean: tensor<3xf32>) {
  // expected-error @+1 {{the mean must have shape [2], not [3]}}
  %0 = "stablehlo.batch_norm_inference"(%x, %x, %x, %mean, %x) {epsilon = 0.5 : f32, feature_index = 0}
    : (!t, !t, !t, tensor<3xf32>, !t) -> !t
  return
}

// -----

!t = tensor<2xi32>
func.func @integers(%x: !t) {
  // expected-error @+1 {{must be float, not i32}}
  %0 = "stablehlo.batch_norm_inference"(%x, %x, %x, %x, %x) {epsilon = 0.5 : f32, feature_index = 0}
    : (!t, !t, !t, !t, !t) -> !t
  return
}
