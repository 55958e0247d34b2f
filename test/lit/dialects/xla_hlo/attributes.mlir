// RUN: ROUNDTRIP
// RUN: irkit-opt --syntax stablehlo %s | irkit-opt --syntax xla_hlo | FileCheck %s

func @lists_are_tensors(%x: tensor<2x3xf32>, %v: tensor<f32>, %p: tensor<3xf32>) {
  // CHECK: "xla_hlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>}
  %0 = "xla_hlo.transpose"(%x) {permutation = dense<[1, 0]> : tensor<2xi64>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // CHECK-NEXT: "xla_hlo.reshape"(%x) : (tensor<2x3xf32>) -> tensor<6xf32>
  %1 = "xla_hlo.reshape"(%x) : (tensor<2x3xf32>) -> tensor<6xf32>
  // CHECK-NEXT: "xla_hlo.pad"(%p, %v) {edge_padding_high = dense<1> : tensor<1xi64>, edge_padding_low = dense<-1>
  %2 = "xla_hlo.pad"(%p, %v) {edge_padding_high = dense<1> : tensor<1xi64>, edge_padding_low = dense<-1> : tensor<1xi64>,
    interior_padding = dense<0> : tensor<1xi64>} : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  // CHECK-NEXT: "xla_hlo.batch_norm_inference"(%x, %p, %p, %p, %p) {epsilon = 5.000000e-01 : f32, feature_index = 1 : i64}
  %3 = "xla_hlo.batch_norm_inference"(%x, %p, %p, %p, %p) {epsilon = 0.5 : f32, feature_index = 1}
    : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: "xla_hlo.reduce_window"(%p, %v)
  %4 = "xla_hlo.reduce_window"(%p, %v) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    // CHECK: "xla_hlo.return"(%a) : (tensor<f32>) -> ()
    "xla_hlo.return"(%a) : (tensor<f32>) -> ()
  // CHECK-NEXT: {window_dimensions = dense<2> : tensor<1xi64>}
  }) {window_dimensions = dense<2> : tensor<1xi64>} : (tensor<3xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

func @records_are_dictionaries(%x: tensor<2x2xf32>) {
  // CHECK: dimension_numbers = {input_batch_dimension = 1 : i64, input_feature_dimension = 0 : i64,
  // CHECK-SAME: precision_config = ["HIGH", "DEFAULT"]
  %0 = "xla_hlo.convolution"(%x, %x) {batch_group_count = 1, feature_group_count = 1,
    dimension_numbers = {input_batch_dimension = 1, input_feature_dimension = 0,
      kernel_input_feature_dimension = 0, kernel_output_feature_dimension = 1,
      output_batch_dimension = 0, output_feature_dimension = 1},
    precision_config = ["HIGH", "DEFAULT"]} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
