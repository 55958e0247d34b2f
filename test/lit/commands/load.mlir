// A user's pass works in any spelling, and its new op takes the name of the one that it replaces.
// RUN: irkit-opt --load %S/Inputs/subtract_as_add.py --pass subtract-as-add %s | FileCheck %s
// RUN: irkit-run --load %S/Inputs/subtract_as_add.py --pass subtract-as-add %s \
// RUN:   --input f32=5 --input f32=3 --expected-output f32=2

func @main(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  // CHECK: [[NEGATED:%.+]] = "xla_hlo.negate"(%b)
  // CHECK-NEXT: %difference = xla_hlo.add %a, [[NEGATED]]
  %difference = xla_hlo.subtract %a, %b : tensor<f32>
  return %difference : tensor<f32>
}
