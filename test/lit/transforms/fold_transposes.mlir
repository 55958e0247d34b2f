// RUN: irkit-opt -p fold-transposes %s | FileCheck %s
// RUN: irkit-opt -p fold-transposes --verify-diagnostics %s

// CHECK-LABEL: @into_a_convolution
// CHECK-NEXT: stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[0, i, o]->[f, b, 0]
// CHECK-NEXT: return
func.func @into_a_convolution(%x: tensor<2x3x5xf32>, %k: tensor<1x3x4xf32>) -> tensor<4x2x5xf32> {
  %0 = stablehlo.transpose %x, dims = [0, 2, 1] : (tensor<2x3x5xf32>) -> tensor<2x5x3xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x5x3xf32>, tensor<1x3x4xf32>) -> tensor<2x5x4xf32>
  %2 = stablehlo.transpose %1, dims = [2, 0, 1] : (tensor<2x5x4xf32>) -> tensor<4x2x5xf32>
  return %2 : tensor<4x2x5xf32>
}

// CHECK-LABEL: @into_a_plain_dot
// CHECK-NEXT: stablehlo.dot_general %x, %w, contracting_dims = [1] x [1]
// CHECK-NEXT: return
func.func @into_a_plain_dot(%x: tensor<2x3xf32>, %w: tensor<4x3xf32>) -> tensor<2x4xf32> {
  %0 = stablehlo.transpose %w, dims = [1, 0] : (tensor<4x3xf32>) -> tensor<3x4xf32>
  %1 = stablehlo.dot %x, %0 : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// CHECK-LABEL: @operands_and_precisions_swap
// CHECK-NEXT: stablehlo.dot_general %w, %x, contracting_dims = [0] x [1], precision = [DEFAULT, HIGH]
// CHECK-NEXT: return
func.func @operands_and_precisions_swap(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<4x2xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0], precision = [HIGH, DEFAULT] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// CHECK-LABEL: @two_cancel
// CHECK-NEXT: stablehlo.constant dense<0.{{.*}}> : tensor<2x3xf32>
// CHECK-NEXT: stablehlo.maximum %x
// CHECK-NEXT: return
func.func @two_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %z = stablehlo.constant dense<0.0> : tensor<3x2xf32>
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = stablehlo.maximum %0, %z : tensor<3x2xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// CHECK-LABEL: @two_in_a_row
// CHECK-NEXT: stablehlo.transpose %x, dims = [2, 1, 0]
// CHECK-NEXT: return
func.func @two_in_a_row(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %0 = stablehlo.transpose %x, dims = [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  return %1 : tensor<4x3x2xf32>
}

// CHECK-LABEL: @nothing_is_gained
// CHECK-NEXT: stablehlo.transpose %x
// CHECK-NEXT: stablehlo.add %0, %y
func.func @nothing_is_gained(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>) -> (tensor<3x2xf32>, tensor<2x3xf32>) {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // expected-remark @below {{transposes not cancelled: as many others would be needed}}
  %1 = stablehlo.add %0, %y : tensor<3x2xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %1, %2 : tensor<3x2xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: @a_constant_stays_on_the_right
// CHECK: stablehlo.dot_general %x, %w
func.func @a_constant_stays_on_the_right(%x: tensor<2x3xf32>) -> tensor<4x2xf32> {
  %w = stablehlo.constant dense<2.0> : tensor<3x4xf32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  // expected-remark @below {{transpose not folded: the dot cannot give its axes in that order}}
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %1 : tensor<4x2xf32>
}

// CHECK-LABEL: @free_axes
// CHECK-NEXT: stablehlo.transpose %x
func.func @free_axes(%x: tensor<2x3x4xf32>, %w: tensor<4xf32>) -> tensor<3x2xf32> {
  // expected-remark @below {{transpose not folded: it reorders the free axes of a dot}}
  %0 = stablehlo.transpose %x, dims = [1, 0, 2] : (tensor<2x3x4xf32>) -> tensor<3x2x4xf32>
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [2] x [0] : (tensor<3x2x4xf32>, tensor<4xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @second_user
// CHECK-NEXT: stablehlo.dot_general %x, %w
// CHECK-NEXT: stablehlo.transpose
func.func @second_user(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> (tensor<2x4xf32>, tensor<4x2xf32>) {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  // expected-remark @below {{transpose not folded: its operand is also used elsewhere}}
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
  return %0, %1 : tensor<2x4xf32>, tensor<4x2xf32>
}

// CHECK-LABEL: @dynamic
// CHECK-NEXT: stablehlo.transpose %x
func.func @dynamic(%x: tensor<3x?xf32>, %w: tensor<3x4xf32>) -> tensor<?x4xf32> {
  // expected-remark @below {{transpose not folded: its shapes are dynamic}}
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<3x?xf32>) -> tensor<?x3xf32>
  %1 = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : (tensor<?x3xf32>, tensor<3x4xf32>) -> tensor<?x4xf32>
  return %1 : tensor<?x4xf32>
}
