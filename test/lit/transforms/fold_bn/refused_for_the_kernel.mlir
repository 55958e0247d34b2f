// RUN: irkit-opt --split-input-file --pass fold-bn --remarks --verify-diagnostics %s | FileCheck %s

!t = tensor<1x1xf32>
flow.variable @state mutable dense<1.0> : !t
flow.variable @late init(@first) : !t
func.func private @first() -> !t

// CHECK-COUNT-4: stablehlo.multiply
func.func @main(%x: !t) -> !t {
  %c = stablehlo.constant dense<2.0> : !t
  %state = flow.variable.load @state : !t
  %0 = stablehlo.convolution(%x, %state) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the kernel is the mutable variable @state}}
  %1 = stablehlo.multiply %0, %c : !t

  %late = flow.variable.load @late : !t
  %2 = stablehlo.convolution(%1, %late) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the kernel is computed by @first at run time}}
  %3 = stablehlo.multiply %2, %c : !t

  %hidden = iree.do_not_optimize(%c) : !t
  %4 = stablehlo.convolution(%3, %hidden) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the kernel comes from iree.do_not_optimize}}
  %5 = stablehlo.multiply %4, %c : !t

  %elided = stablehlo.constant dense_resource<__elided__> : !t
  %6 = stablehlo.convolution(%5, %elided) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-remark @+1 {{the kernel was elided}}
  %7 = stablehlo.multiply %6, %c : !t
  return %7 : !t
}
