// RUN: irkit-opt --split-input-file --pass lower-to-dispatch %s | FileCheck %s

!t = tensor<4x4xf32>

// CHECK-LABEL: func.func @a_residual_is_added_in_place
// CHECK: dispatch.arena 64
// CHECK: dispatch.launch @conv_add ins(%x, %k, %skip) outs(%2 over %skip)
func.func @a_residual_is_added_in_place(%x: !t, %k: !t) -> !t {
  %skip = stablehlo.convolution(%k, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %2 = stablehlo.add %1, %skip : !t
  return %2 : !t
}

// CHECK-LABEL: func.func @an_argument_is_never_overwritten
// CHECK: dispatch.launch @abs ins(%x) outs(%0){{$}}
func.func @an_argument_is_never_overwritten(%x: !t) -> !t {
  %0 = stablehlo.abs %x : !t
  return %0 : !t
}
