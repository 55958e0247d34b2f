// RUN: irkit-opt -p randomize-constants --remarks --verify-diagnostics %s | FileCheck %s
// CHECK-NOT: dense<[

!m = tensor<4x4xf32>
!v = tensor<4xf32>
// expected-warning @below {{found no placeholder}}
func.func @main(%x: !m) -> !m {
  // expected-remark @+1 {{it takes a mean}}
  %quarter = stablehlo.constant dense<0.25> : !m
  %0 = stablehlo.dot %x, %quarter : (!m, !m) -> !m
  // expected-remark @+1 {{it is not used as a parameter alone}}
  %relu = stablehlo.constant dense<0.0> : !m
  %1 = stablehlo.maximum %0, %relu : !m
  // expected-remark @+1 {{it is one number for the whole tensor}}
  %half = stablehlo.constant dense<0.5> : !m
  %2 = stablehlo.multiply %1, %half : !m
  // expected-remark @+1 {{it has the size of an epsilon or of a mask}}
  %epsilon = stablehlo.constant dense<1.0e-5> : !v
  %3 = stablehlo.broadcast_in_dim %epsilon, dims = [1] : (!v) -> !m
  %4 = stablehlo.add %2, %3 : !m
  %scores = stablehlo.dot %4, %2 : (!m, !m) -> !m
  // expected-remark @+1 {{it is not used as a parameter alone}}
  %mask = stablehlo.constant dense<0.0> : !v
  %5 = stablehlo.broadcast_in_dim %mask, dims = [1] : (!v) -> !m
  %6 = stablehlo.add %scores, %5 : !m
  return %6 : !m
}
