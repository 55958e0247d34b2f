// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @arithmetic
func.func @arithmetic(%x: tensor<4xf32>, %d: tensor<?xf32>, %z: tensor<4xcomplex<f32>>) {
  // CHECK-NEXT: stablehlo.floor %x {note = "kept"} : tensor<4xf32>
  %0 = stablehlo.floor %x {note = "kept"} : tensor<4xf32>
  // CHECK-NEXT: stablehlo.power %x, %d : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32>
  %1 = stablehlo.power %x, %d : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32>
  // CHECK-NEXT: stablehlo.real %z : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %2 = stablehlo.real %z : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  // CHECK-NEXT: stablehlo.complex %x, %x : tensor<4xcomplex<f32>>
  %3 = stablehlo.complex %x, %x : tensor<4xcomplex<f32>>
  // CHECK-NEXT: stablehlo.complex %x, %d : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xcomplex<f32>>
  %4 = stablehlo.complex %x, %d : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xcomplex<f32>>
  return
}

// CHECK-LABEL: func.func @accuracy
func.func @accuracy(%x: tensor<4xf32>) {
  // CHECK-NEXT: stablehlo.sine %x {result_accuracy = #stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : tensor<4xf32>
  %0 = stablehlo.sine %x {result_accuracy = #stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : tensor<4xf32>
  // CHECK-NEXT: stablehlo.log %x {result_accuracy = #stablehlo.result_accuracy<atol = 1.000000e-05, rtol = 5.000000e-01, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<4xf32>
  %1 = stablehlo.log %x {result_accuracy = #stablehlo.result_accuracy<atol = 1.000000e-05, rtol = 5.000000e-01, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<4xf32>
  return
}

// CHECK-LABEL: func.func @bits
func.func @bits(%x: tensor<4xf32>, %i: tensor<4xi32>) {
  // CHECK-NEXT: stablehlo.shift_left %i, %i : tensor<4xi32>
  %0 = stablehlo.shift_left %i, %i : tensor<4xi32>
  // CHECK-NEXT: stablehlo.reduce_precision %x, format = e5m10 {note} : tensor<4xf32>
  %1 = stablehlo.reduce_precision %x, format = e5m10 {note} : tensor<4xf32>
  // CHECK-NEXT: stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4xf32>
  %2 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4x4xui8>
  %3 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4x4xui8>
  return
}

// CHECK-LABEL: func.func @comparison
func.func @comparison(%x: tensor<4xf32>, %d: tensor<?xf32>, %s: tensor<f32>, %p: tensor<i1>) {
  // CHECK-NEXT: stablehlo.compare LT, %x, %x, TOTALORDER {note} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %0 = stablehlo.compare LT, %x, %x, TOTALORDER {note} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  // CHECK-NEXT: stablehlo.compare EQ, %p, %p : (tensor<i1>, tensor<i1>) -> tensor<i1>
  %1 = stablehlo.compare EQ, %p, %p : (tensor<i1>, tensor<i1>) -> tensor<i1>
  // CHECK-NEXT: stablehlo.is_finite %x : (tensor<4xf32>) -> tensor<4xi1>
  %2 = stablehlo.is_finite %x : (tensor<4xf32>) -> tensor<4xi1>
  // CHECK-NEXT: stablehlo.select %p, %x, %x : tensor<i1>, tensor<4xf32>
  %3 = stablehlo.select %p, %x, %x : tensor<i1>, tensor<4xf32>
  // CHECK-NEXT: stablehlo.select %p, %x, %d : (tensor<i1>, tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32>
  %4 = stablehlo.select %p, %x, %d : (tensor<i1>, tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32>
  // CHECK-NEXT: stablehlo.clamp %s, %x, %x : (tensor<f32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %5 = stablehlo.clamp %s, %x, %x : (tensor<f32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
