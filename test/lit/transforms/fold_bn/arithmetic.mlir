// RUN: irkit-opt --split-input-file --pass fold-bn %s | FileCheck %s

!t = tensor<1x1xf32>

// (3 - x * 6) / 2 is x * -3 + 1.5.
// CHECK-LABEL: @subtracted_from_a_constant
// CHECK-NEXT: dense<-3.000000e+00>
// CHECK-NEXT: stablehlo.convolution
// CHECK-NEXT: dense<1.500000e+00>
func.func @subtracted_from_a_constant(%x: !t) -> !t {
  %two = stablehlo.constant dense<2.0> : !t
  %three = stablehlo.constant dense<3.0> : !t
  %six = stablehlo.constant dense<6.0> : !t
  %0 = stablehlo.convolution(%x, %six) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = stablehlo.subtract %three, %0 : !t
  %2 = stablehlo.divide %1, %two : !t
  return %2 : !t
}

// CHECK-LABEL: @a_scale_needs_no_bias_and_a_reciprocal_is_no_scale
// CHECK: dense<4.000000e+00>
// CHECK-NEXT: %0 = stablehlo.convolution
// CHECK-NEXT: %2 = stablehlo.divide %two, %0
func.func @a_scale_needs_no_bias_and_a_reciprocal_is_no_scale(%x: !t) -> !t {
  %two = stablehlo.constant dense<2.0> : !t
  %0 = stablehlo.convolution(%x, %two) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = stablehlo.multiply %two, %0 : !t
  %2 = stablehlo.divide %two, %1 : !t
  return %2 : !t
}
