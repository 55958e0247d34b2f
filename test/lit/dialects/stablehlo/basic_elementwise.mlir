// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @unary
func.func @unary(%x: tensor<2xf32>, %z: tensor<2xcomplex<f32>>) {
  // CHECK-NEXT: stablehlo.abs %z : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  %0 = stablehlo.abs %z : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  // CHECK-NEXT: stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xi8>
  %1 = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xi8>
  // CHECK-NEXT: stablehlo.negate %x {note = "kept"} : tensor<2xf32>
  %2 = stablehlo.negate %x {note = "kept"} : tensor<2xf32>
  // CHECK-NEXT: stablehlo.exponential %x : tensor<2xf32>
  %3 = stablehlo.exponential %x : tensor<2xf32>
  // CHECK-NEXT: stablehlo.log %x : tensor<2xf32>
  %4 = stablehlo.log %x : tensor<2xf32>
  // CHECK-NEXT: stablehlo.rsqrt %x : tensor<2xf32>
  %5 = stablehlo.rsqrt %x : tensor<2xf32>
  // CHECK-NEXT: stablehlo.sqrt %x : tensor<2xf32>
  %6 = stablehlo.sqrt %x : tensor<2xf32>
  // CHECK-NEXT: stablehlo.tanh %x : tensor<2xf32>
  %7 = "stablehlo.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// CHECK-LABEL: func.func @binary
func.func @binary(%x: tensor<2xi32>, %y: tensor<2xi32>, %open: tensor<?xi32>) {
  // CHECK-NEXT: stablehlo.add %x, %open : (tensor<2xi32>, tensor<?xi32>) -> tensor<2xi32>
  %0 = stablehlo.add %x, %open : (tensor<2xi32>, tensor<?xi32>) -> tensor<2xi32>
  // CHECK-NEXT: stablehlo.subtract %x, %y : tensor<2xi32>
  %1 = stablehlo.subtract %x, %y : tensor<2xi32>
  // CHECK-NEXT: stablehlo.multiply %x, %y : tensor<2xi32>
  %2 = stablehlo.multiply %x, %y : tensor<2xi32>
  // CHECK-NEXT: stablehlo.divide %x, %y : tensor<2xi32>
  %3 = stablehlo.divide %x, %y : tensor<2xi32>
  // CHECK-NEXT: stablehlo.maximum %x, %y : tensor<2xi32>
  %4 = stablehlo.maximum %x, %y : tensor<2xi32>
  // CHECK-NEXT: stablehlo.minimum %x, %y : tensor<2xi32>
  %5 = stablehlo.minimum %x, %y : tensor<2xi32>
  return
}
