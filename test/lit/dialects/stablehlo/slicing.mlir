// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @boxes
func.func @boxes(%x: tensor<4x6xf32>, %i: tensor<i32>, %s: tensor<f32>) {
  // CHECK-NEXT: stablehlo.slice %x [1:3, 0:6:4] : (tensor<4x6xf32>) -> tensor<2x2xf32>
  %0 = stablehlo.slice %x [1:3, 0:6:4] : (tensor<4x6xf32>) -> tensor<2x2xf32>
  // CHECK-NEXT: stablehlo.slice %s [] {note} : (tensor<f32>) -> tensor<f32>
  %1 = stablehlo.slice %s [] {note} : (tensor<f32>) -> tensor<f32>
  // CHECK-NEXT: stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 6] : (tensor<4x6xf32>, tensor<i32>, tensor<i32>) -> tensor<1x6xf32>
  %2 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 6] : (tensor<4x6xf32>, tensor<i32>, tensor<i32>) -> tensor<1x6xf32>
  // CHECK-NEXT: stablehlo.dynamic_update_slice %x, %0, %i, %i : (tensor<4x6xf32>, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> tensor<4x6xf32>
  %3 = stablehlo.dynamic_update_slice %x, %0, %i, %i : (tensor<4x6xf32>, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> tensor<4x6xf32>
  return
}

// CHECK-LABEL: func.func @arrangements
func.func @arrangements(%x: tensor<4x6xf32>, %y: tensor<?x?xf32>) {
  // CHECK-NEXT: stablehlo.concatenate %x, %y, dim = 1 {note} : (tensor<4x6xf32>, tensor<?x?xf32>) -> tensor<4x?xf32>
  %0 = stablehlo.concatenate %x, %y, dim = 1 {note} : (tensor<4x6xf32>, tensor<?x?xf32>) -> tensor<4x?xf32>
  // CHECK-NEXT: stablehlo.reverse %x, dims = [1, 0] : tensor<4x6xf32>
  %1 = stablehlo.reverse %x, dims = [1, 0] : tensor<4x6xf32>
  // CHECK-NEXT: stablehlo.iota dim = 1 : tensor<2x3xbf16>
  %2 = stablehlo.iota dim = 1 : tensor<2x3xbf16>
  // CHECK-NEXT: stablehlo.broadcast %x, sizes = [2] : (tensor<4x6xf32>) -> tensor<2x4x6xf32>
  %3 = stablehlo.broadcast %x, sizes = [2] : (tensor<4x6xf32>) -> tensor<2x4x6xf32>
  return
}
