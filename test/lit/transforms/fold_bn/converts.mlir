// RUN: irkit-opt --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!half = tensor<1x1xf16>
!full = tensor<1x1xf32>
!byte = tensor<1x1xf8E5M2>

// The dot gives f32 itself, since the scaled sums may not fit f16.
// CHECK-LABEL: @widened
// CHECK-NEXT: [[KERNEL:%.+]] = stablehlo.constant dense<6.000000e+00> : tensor<1x1xf16>
// CHECK-NEXT: [[Y:%.+]] = stablehlo.dot %x, [[KERNEL]] : {{.*}} -> tensor<1x1xf32>
// CHECK-NEXT: return [[Y]]
func.func @widened(%x: !half) -> !full {
  %k = stablehlo.constant dense<2.0> : !half
  %scale = stablehlo.constant dense<3.0> : !full
  %0 = stablehlo.dot %x, %k : (!half, !half) -> !half
  %1 = stablehlo.convert %0 : (!half) -> !full
  %2 = stablehlo.multiply %1, %scale : !full
  return %2 : !full
}

// CHECK-COUNT-2: stablehlo.multiply
func.func @rounded_on_purpose(%x: !full) -> !full {
  %c = stablehlo.constant dense<3.0> : !full
  %0 = stablehlo.dot %x, %c : (!full, !full) -> !full
  %1 = stablehlo.convert %0 : (!full) -> !half
  %2 = stablehlo.convert %1 : (!half) -> !full
  // expected-remark @+1 {{a value on the way is rounded more coarsely}}
  %3 = stablehlo.multiply %2, %c : !full
  return %3 : !full
}

func.func @eight_bits(%x: !byte) -> !byte {
  %c = stablehlo.constant dense<3.0> : !byte
  %0 = stablehlo.dot %x, %c : (!byte, !byte) -> !byte
  // expected-remark @+1 {{a kernel of f8E5M2 is too coarse to be scaled}}
  %1 = stablehlo.multiply %0, %c : !byte
  return %1 : !byte
}
