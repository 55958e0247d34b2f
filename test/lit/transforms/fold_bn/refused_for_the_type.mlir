// RUN: irkit-opt --split-input-file --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<1x1xf16>

// CHECK-COUNT-5: stablehlo.multiply
func.func @half_precision(%x: !t) -> !t {
  %large = stablehlo.constant dense<300.0> : !t
  %small = stablehlo.constant dense<0.001> : !t
  %0 = stablehlo.convolution(%x, %large) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the folded kernel is not finite in f16}}
  %1 = stablehlo.multiply %0, %large : !t

  %2 = stablehlo.convolution(%1, %small) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the folded kernel underflows in f16}}
  %3 = stablehlo.multiply %2, %small : !t

  %4 = stablehlo.convolution(%3, %small) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %5 = stablehlo.add %4, %large : !t
  // expected-remark @+1 {{the folded bias is not finite in f16}}
  %6 = stablehlo.multiply %5, %large : !t
  return %6 : !t
}

// For x = 1400, the result is 20,000, but the scaled sum would be 70,000.
func.func @sums_that_the_bias_cancels(%x: !t) -> !t {
  %one = stablehlo.constant dense<1.0> : !t
  %mean = stablehlo.constant dense<1000.0> : !t
  %scale = stablehlo.constant dense<50.0> : !t
  %0 = stablehlo.dot %x, %one : (!t, !t) -> !t
  %1 = stablehlo.subtract %0, %mean : !t
  // expected-remark @+1 {{the folded bias leaves the sums no room in f16}}
  %2 = stablehlo.multiply %1, %scale : !t
  return %2 : !t
}

func.func @integers(%x: tensor<1x1xi32>) -> tensor<1x1xi32> {
  %c = stablehlo.constant dense<2> : tensor<1x1xi32>
  %0 = stablehlo.convolution(%x, %c) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : tensor<1x1xi32>
  // expected-remark @+1 {{is not in floating point}}
  %1 = stablehlo.multiply %0, %c : tensor<1x1xi32>
  return %1 : tensor<1x1xi32>
}
