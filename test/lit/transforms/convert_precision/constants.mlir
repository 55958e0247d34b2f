// RUN: irkit-opt -p 'convert-precision{to=f16}' --remarks --verify-diagnostics %s | FileCheck %s

!s = tensor<f32>
func.func @main(%x: tensor<4xf32>) -> (!s, !s) {
  // An infinity is no overflow.
  // CHECK: %lowest = stablehlo.constant dense<0xFC00> : tensor<f16>
  %lowest = stablehlo.constant dense<0xFF800000> : !s
  %max = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [0] : (tensor<4xf32>, !s) -> !s
  // A splat has a copy for each type.
  // CHECK: %tenth = stablehlo.constant dense<9.997559e-02> : tensor<f16>
  // CHECK-NEXT: stablehlo.constant dense<1.000000e-01> : tensor<f32>
  %tenth = stablehlo.constant dense<0.1> : !s
  %scaled = stablehlo.multiply %max, %tenth : !s
  %sum = stablehlo.reduce(%x init: %tenth) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, !s) -> !s
  // expected-remark @+1 {{%tiny underflows f16}}
  %tiny = stablehlo.constant dense<1.0e-9> : !s
  // CHECK: %guarded = stablehlo.add {{.*}}, %tiny : tensor<f32>
  %guarded = stablehlo.add %scaled, %tiny : !s
  return %guarded, %sum : !s, !s
}
