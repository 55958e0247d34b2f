// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @one_commutative_op_is_applied
func.func @one_commutative_op_is_applied(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // CHECK: stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [1, 0] {note}
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [1, 0] {note} : (tensor<2x?xf32>, tensor<f32>) -> tensor<f32>
  // CHECK: stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
  %1 = "stablehlo.reduce"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<2x?xf32>, tensor<f32>) -> tensor<?xf32>
  return
}

// CHECK-LABEL: func.func @other_regions_are_spelled_out
func.func @other_regions_are_spelled_out(%x: tensor<2x?xf32>, %zero: tensor<f32>) {
  // CHECK: stablehlo.reduce(%x init: %zero) across dimensions = [1]
  // CHECK-NEXT: reducer(%a: tensor<f32>, %b: tensor<f32>) {
  // CHECK-NEXT: stablehlo.subtract %a, %b
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf32>
  reducer(%a: tensor<f32>, %b: tensor<f32>) {
    %sum = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }
  // CHECK: reducer(%a: tensor<f64>, %b: tensor<f64>) {
  %1 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x?xf32>, tensor<f32>) -> tensor<2xf64>
  reducer(%a: tensor<f64>, %b: tensor<f64>) {
    %sum = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %sum : tensor<f64>
  }
  return
}

// CHECK-LABEL: func.func @arguments_come_in_pairs
func.func @arguments_come_in_pairs(%x: tensor<4xf32>, %i: tensor<4xi32>, %zero: tensor<f32>, %first: tensor<i32>) {
  // CHECK: stablehlo.reduce(%x init: %zero), (%i init: %first) across dimensions = [0]
  // CHECK-NEXT: reducer(%a: tensor<f32>, %b: tensor<f32>) (%c: tensor<i32>, %d: tensor<i32>) {
  %0:2 = stablehlo.reduce(%x init: %zero), (%i init: %first) across dimensions = [0]
    : (tensor<4xf32>, tensor<4xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
  reducer(%a: tensor<f32>, %b: tensor<f32>) (%c: tensor<i32>, %d: tensor<i32>) {
    stablehlo.return %b, %d : tensor<f32>, tensor<i32>
  }
  return
}

// CHECK-LABEL: func.func @quantized_sums_may_widen
func.func @quantized_sums_may_widen(%x: tensor<4x!quant.uniform<i8:f32, 0.5>>, %zero: tensor<!quant.uniform<i8:f32, 0.5>>) {
  // CHECK: stablehlo.reduce(%x init: %zero) across dimensions = [0]
  %0 = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<4x!quant.uniform<i8:f32, 0.5>>, tensor<!quant.uniform<i8:f32, 0.5>>) -> tensor<!quant.uniform<i16:f32, 0.5>>
  reducer(%a: tensor<!quant.uniform<i16:f32, 0.5>>, %b: tensor<!quant.uniform<i16:f32, 0.5>>) {
    %sum = stablehlo.add %a, %b : tensor<!quant.uniform<i16:f32, 0.5>>
    stablehlo.return %sum : tensor<!quant.uniform<i16:f32, 0.5>>
  }
  return
}
