// RUN: irkit-opt --split-input-file --pass lower-to-dispatch %s | FileCheck %s

// Three launches share one kernel, and the third result takes the bytes of the first.
// CHECK: dispatch.kernel @conv(
// CHECK-NOT: dispatch.kernel
// CHECK: %arena = dispatch.arena 128
// CHECK: %0 = dispatch.view %arena[0]
// CHECK: dispatch.launch @conv ins(%x, %k) outs(%0)
// CHECK: %1 = dispatch.view %arena[64]
// CHECK: %2 = dispatch.view %arena[0]
// CHECK: dispatch.launch @conv ins(%1, %k) outs(%2)
// CHECK-NEXT: dispatch.read %2
!t = tensor<4x4xf32>
func.func @main(%x: !t, %k: !t) -> !t {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  %2 = stablehlo.convolution(%1, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  return %2 : !t
}
