// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @axis_out_of_range(%x: tensor<6xf32>) {
  // expected-error @+1 {{dimension 1 must be in [-1, 1)}}
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64} : (tensor<6xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @comparator_of_other_type(%x: tensor<6xf32>) {
  // expected-error @+1 {{the arguments of the comparator must be}}
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<6xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @source_of_wrong_shape(%x: tensor<6xf32>, %source: tensor<2xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{the source must have shape [3], not [2]}}
  %0 = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 4>} : (tensor<6xf32>, tensor<2xf32>, tensor<f32>) -> tensor<6xf32>
  return
}

// -----

func.func @select_gives_no_boolean(%x: tensor<6xf32>, %source: tensor<3xf32>, %zero: tensor<f32>) {
  // expected-error @+1 {{the result of the select region must be (tensor<i1>)}}
  %0 = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 4>} : (tensor<6xf32>, tensor<3xf32>, tensor<f32>) -> tensor<6xf32>
  return
}

// -----

func.func @initial_vector(%x: tensor<6xf32>, %source: tensor<3xf32>, %zero: tensor<1xf32>) {
  // expected-error @+1 {{the initial value must have rank 0}}
  %0 = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 4>} : (tensor<6xf32>, tensor<3xf32>, tensor<1xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @map_of_other_axes(%x: tensor<6xf32>) {
  // expected-error @+1 {{dimensions must be [0], not [1]}}
  %0 = "stablehlo.map"(%x, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {dimensions = array<i64: 1>} : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @map_of_other_type(%x: tensor<6xf32>) {
  // expected-error @+1 {{the region's arguments must be}}
  %0 = "stablehlo.map"(%x, %x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return
}
