// RUN: irkit-opt -p fold-pads %s | FileCheck %s
// RUN: irkit-opt -p fold-pads --verify-diagnostics %s

// CHECK-LABEL: @into_a_convolution
// CHECK-NEXT: stablehlo.convolution(%x, %k) {{.*}}pad = {{\[\[}}2, 3]], lhs_dilate = [2]
// CHECK-NEXT: return
func.func @into_a_convolution(%x: tensor<1x4x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x10x1xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.pad %x, %v, low = [0, 1, 0], high = [0, 2, 0], interior = [0, 1, 0] : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x10x1xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x10x1xf32>, tensor<3x1x1xf32>) -> tensor<1x10x1xf32>
  return %1 : tensor<1x10x1xf32>
}

// CHECK-LABEL: @into_a_pool
// CHECK-NOT: stablehlo.pad
// CHECK: "stablehlo.reduce_window"(%x, %i) {{.*}}padding = dense<{{\[\[}}1, 2]]>
func.func @into_a_pool(%x: tensor<4xf32>) -> tensor<5xf32> {
  %v = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %i = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.pad %x, %v, low = [1], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<7xf32>
  %1 = "stablehlo.reduce_window"(%0, %i) <{window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<7xf32>, tensor<f32>) -> tensor<5xf32>
  return %1 : tensor<5xf32>
}

// CHECK-LABEL: @into_a_pad
// CHECK-NEXT: stablehlo.pad %x, %v, low = [1], high = [2], interior = [1]
// CHECK-NEXT: return
func.func @into_a_pad(%x: tensor<3xf32>, %v: tensor<f32>) -> tensor<8xf32> {
  %0 = stablehlo.pad %x, %v, low = [1], high = [0], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = stablehlo.pad %0, %v, low = [-1], high = [2], interior = [1] : (tensor<4xf32>, tensor<f32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: @a_crop_is_not_undone
// CHECK: stablehlo.pad %x
func.func @a_crop_is_not_undone(%x: tensor<1x4x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x3x1xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  // expected-remark @below {{pad not folded: it crops an edge that its user pads}}
  %0 = stablehlo.pad %x, %v, low = [0, -1, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x3x1xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xf32>, tensor<3x1x1xf32>) -> tensor<1x3x1xf32>
  return %1 : tensor<1x3x1xf32>
}

// CHECK-LABEL: @a_convolution_pads_with_zero
// CHECK: stablehlo.pad %x
func.func @a_convolution_pads_with_zero(%x: tensor<1x4x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x3x1xf32> {
  %v = stablehlo.constant dense<1.0> : tensor<f32>
  // expected-remark @below {{pad not folded: its user fills with another value}}
  %0 = stablehlo.pad %x, %v, low = [0, 1, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x5x1xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x1xf32>, tensor<3x1x1xf32>) -> tensor<1x3x1xf32>
  return %1 : tensor<1x3x1xf32>
}

// CHECK-LABEL: @features
// CHECK: stablehlo.pad %x
func.func @features(%x: tensor<1x4x1xf32>, %k: tensor<3x2x1xf32>) -> tensor<1x2x1xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  // expected-remark @below {{pad not folded: it pads the batch or the features}}
  %0 = stablehlo.pad %x, %v, low = [0, 0, 1], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x4x2xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x2xf32>, tensor<3x2x1xf32>) -> tensor<1x2x1xf32>
  return %1 : tensor<1x2x1xf32>
}

// CHECK-LABEL: @empty
// CHECK: stablehlo.pad %x
func.func @empty(%x: tensor<1x0x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x1x1xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  // expected-remark @below {{pad not folded: a tensor is empty}}
  %0 = stablehlo.pad %x, %v, low = [0, 3, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x0x1xf32>, tensor<f32>) -> tensor<1x3x1xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x1xf32>, tensor<3x1x1xf32>) -> tensor<1x1x1xf32>
  return %1 : tensor<1x1x1xf32>
}

// CHECK-LABEL: @dynamic
// CHECK: stablehlo.pad %x
func.func @dynamic(%x: tensor<1x?x1xf32>, %k: tensor<3x1x1xf32>) -> tensor<1x?x1xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  // expected-remark @below {{pad not folded: its shapes are dynamic}}
  %0 = stablehlo.pad %x, %v, low = [0, 1, 0], high = [0, 0, 0], interior = [0, 0, 0] : (tensor<1x?x1xf32>, tensor<f32>) -> tensor<1x?x1xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x?x1xf32>, tensor<3x1x1xf32>) -> tensor<1x?x1xf32>
  return %1 : tensor<1x?x1xf32>
}

// CHECK-LABEL: @zero_is_not_minus_infinity
// CHECK: stablehlo.pad %x
func.func @zero_is_not_minus_infinity(%x: tensor<4xf32>) -> tensor<5xf32> {
  %v = stablehlo.constant dense<0.0> : tensor<f32>
  %i = stablehlo.constant dense<0xFF800000> : tensor<f32>
  // expected-remark @below {{pad not folded: its user fills with another value}}
  %0 = stablehlo.pad %x, %v, low = [1], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<7xf32>
  %1 = "stablehlo.reduce_window"(%0, %i) <{window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<7xf32>, tensor<f32>) -> tensor<5xf32>
  return %1 : tensor<5xf32>
}

// CHECK-LABEL: @a_sum_from_one_counts_its_padding
// CHECK: stablehlo.pad %x
func.func @a_sum_from_one_counts_its_padding(%x: tensor<4xf32>) -> tensor<5xf32> {
  %v = stablehlo.constant dense<1.0> : tensor<f32>
  %i = stablehlo.constant dense<1.0> : tensor<f32>
  // expected-remark @below {{pad not folded: the pool's initial value is not neutral}}
  %0 = stablehlo.pad %x, %v, low = [1], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<7xf32>
  %1 = "stablehlo.reduce_window"(%0, %i) <{window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<7xf32>, tensor<f32>) -> tensor<5xf32>
  return %1 : tensor<5xf32>
}

// CHECK-LABEL: @several_inputs
// CHECK: stablehlo.pad %x
func.func @several_inputs(%x: tensor<4xf32>, %v: tensor<f32>) -> tensor<3xf32> {
  // expected-remark @below {{pad not folded: the pool has several inputs}}
  %0 = stablehlo.pad %x, %v, low = [1], high = [0], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<5xf32>
  %1, %2 = "stablehlo.reduce_window"(%0, %0, %v, %v) <{window_dimensions = array<i64: 3>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    stablehlo.return %c, %d : tensor<f32>, tensor<f32>
  }) : (tensor<5xf32>, tensor<5xf32>, tensor<f32>, tensor<f32>) -> (tensor<3xf32>, tensor<3xf32>)
  return %1 : tensor<3xf32>
}
