// RUN: irkit-opt -p drop-dead-taps %s | FileCheck %s
// RUN: irkit-opt -p drop-dead-taps --verify-diagnostics %s

// CHECK-LABEL: @the_centre_is_left_and_other_users_keep_the_kernel
// CHECK-NEXT: %k = stablehlo.constant {{.*}} : tensor<3x1x1xf32>
// CHECK-NEXT: stablehlo.constant dense<2.{{.*}}> : tensor<1x1x1xf32>
// CHECK-NEXT: stablehlo.convolution{{.*}}pad = {{\[\[}}0, 0]]
func.func @the_centre_is_left_and_other_users_keep_the_kernel(%x: tensor<1x1x1xf32>) -> (tensor<1x1x1xf32>, tensor<3x1x1xf32>) {
  %k = stablehlo.constant dense<[[[1.0]], [[2.0]], [[3.0]]]> : tensor<3x1x1xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x1xf32>
  return %0, %k : tensor<1x1x1xf32>, tensor<3x1x1xf32>
}

// CHECK-LABEL: @a_splat_stays_one
// CHECK-NEXT: stablehlo.constant dense<{{[^[]*}}> : tensor<2x512x512xf32>
// CHECK-NEXT: stablehlo.convolution
func.func @a_splat_stays_one(%x: tensor<1x2x512xf32>) -> tensor<1x1x512xf32> {
  %k = stablehlo.constant dense<0.5> : tensor<3x512x512xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x512xf32>, tensor<3x512x512xf32>) -> tensor<1x1x512xf32>
  return %0 : tensor<1x1x512xf32>
}

// CHECK-LABEL: @infinity_times_padding_is_nan
// CHECK: stablehlo.convolution(%x, %k)
func.func @infinity_times_padding_is_nan(%x: tensor<1x1x1xf32>) -> tensor<1x1x1xf32> {
  %k = stablehlo.constant dense<0x7F800000> : tensor<3x1x1xf32>
  // expected-remark @below {{taps not dropped: the kernel is not finite}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x1xf32>
  return %0 : tensor<1x1x1xf32>
}

// CHECK-LABEL: @unknown_kernel
// CHECK-NEXT: stablehlo.convolution(%x, %k)
func.func @unknown_kernel(%x: tensor<1x1x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x1x1xf32> {
  // expected-remark @below {{taps not dropped: the kernel is not a constant}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x1xf32>
  return %0 : tensor<1x1x1xf32>
}

// CHECK-LABEL: @nothing_but_padding
// CHECK: stablehlo.convolution(%x, %k)
func.func @nothing_but_padding(%x: tensor<1x1x1xf32>) -> tensor<1x1x1xf32> {
  %k = stablehlo.constant dense<[[[1.0]], [[2.0]], [[3.0]]]> : tensor<3x1x1xf32>
  // expected-remark @below {{taps not dropped: none would be left}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[3, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x1x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x1xf32>
  return %0 : tensor<1x1x1xf32>
}

// CHECK-LABEL: @dynamic
// CHECK: stablehlo.convolution(%x, %k)
func.func @dynamic(%x: tensor<1x?x1xf32>) -> tensor<1x?x1xf32> {
  %k = stablehlo.constant dense<[[[1.0]], [[2.0]], [[3.0]]]> : tensor<3x1x1xf32>
  // expected-remark @below {{taps not dropped: its shapes are dynamic}}
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x?x1xf32>, tensor<3x1x1xf32>) -> tensor<1x?x1xf32>
  return %0 : tensor<1x?x1xf32>
}
