// RUN: irkit-opt --split-input-file --pass form-dispatch-regions --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<2x2xf32>

// CHECK-LABEL: @fusing_around_the_host_would_make_a_cycle
// CHECK: flow.dispatch.region
// CHECK: iree.do_not_optimize
// CHECK-NEXT: flow.dispatch.region
func.func @fusing_around_the_host_would_make_a_cycle(%x: !t) -> !t {
  // expected-remark @+1 {{the value is also used elsewhere}}
  %0 = stablehlo.abs %x : !t
  %1 = iree.do_not_optimize(%0) : !t
  %2 = stablehlo.add %0, %1 : !t
  return %2 : !t
}

// CHECK-LABEL: @a_region_has_one_anchor
// CHECK-COUNT-2: flow.dispatch.region
func.func @a_region_has_one_anchor(%x: !t, %y: !t) -> !t {
  // expected-remark @+1 {{it follows another anchor}}
  %0 = stablehlo.convolution(%x, %y) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = stablehlo.convolution(%y, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %2 = stablehlo.add %0, %1 : !t
  return %2 : !t
}
