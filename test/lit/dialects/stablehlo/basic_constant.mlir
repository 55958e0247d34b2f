// RUN: ROUNDTRIP

// CHECK: stablehlo.constant dense<0xFF800000> : tensor<f32>
%0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT: stablehlo.constant dense<7> : tensor<2x2xi32>
%1 = stablehlo.constant dense<[[7, 7], [7, 7]]> : tensor<2x2xi32>
// CHECK-NEXT: stablehlo.constant dense<[true, false]> : tensor<2xi1>
%2 = "stablehlo.constant"() {value = dense<[1, 0]> : tensor<2xi1>} : () -> tensor<2xi1>
// CHECK-NEXT: stablehlo.constant dense<(1.000000e+00,-5.000000e-01)> : tensor<complex<f32>>
%3 = arith.constant dense<(1.0, -0.5)> : tensor<complex<f32>>
// CHECK-NEXT: stablehlo.constant dense_resource<"conv/kernel"> : tensor<3xf32>
%4 = stablehlo.constant dense_resource<"conv/kernel"> : tensor<3xf32>
