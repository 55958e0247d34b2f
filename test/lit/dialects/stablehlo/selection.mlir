// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @sort
func.func @sort(%x: tensor<6xf32>) {
  // CHECK: "stablehlo.sort"(%x) <{dimension = -1 : i64, is_stable = true}>
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = -1 : i64, is_stable = true} : (tensor<6xf32>) -> tensor<6xf32>
  return
}

// CHECK-LABEL: func.func @select_and_scatter
func.func @select_and_scatter(%x: tensor<6xf32>, %source: tensor<3xf32>, %zero: tensor<f32>) {
  // CHECK: "stablehlo.select_and_scatter"(%x, %source, %zero) <{window_dimensions = array<i64: 4>}>
  %0 = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 4>} : (tensor<6xf32>, tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  return
}

// CHECK-LABEL: func.func @map
func.func @map(%x: tensor<6xf32>) {
  // CHECK: "stablehlo.map"(%x, %x) <{dimensions = array<i64: 0>}>
  %0 = "stablehlo.map"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return
}
