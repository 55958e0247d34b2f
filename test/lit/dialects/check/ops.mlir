// RUN: ROUNDTRIP
// RUN: irkit-opt --syntax xla_hlo %s | FileCheck %s --check-prefix=IREE

func.func @checks(%x: tensor<f32>, %flags: tensor<2xi1>, %n: i32) {
  // CHECK: check.expect_eq %x, %x : tensor<f32>
  // IREE: check.expect_eq(%x, %x) : tensor<f32>
  check.expect_eq(%x, %x) : tensor<f32>
  // CHECK-NEXT: check.expect_eq_const %flags, dense<true> : tensor<2xi1>
  // IREE-NEXT: check.expect_eq_const(%flags, dense<true> : tensor<2xi1>) : tensor<2xi1>
  check.expect_eq_const %flags, dense<true> : tensor<2xi1>
  // CHECK-NEXT: check.expect_almost_eq %x, %x {tolerance = 5.000000e-01 : f64} : tensor<f32>
  check.expect_almost_eq %x, %x, tolerance = 0.5 : tensor<f32>
  // CHECK-NEXT: check.expect_almost_eq_const %x, dense<1.000000e+00> : tensor<f32>
  check.expect_almost_eq_const(%x, dense<1.0> : tensor<f32>) : tensor<f32>
  // CHECK-NEXT: check.expect_true %n : i32
  check.expect_true(%n) : i32
  // CHECK-NEXT: check.expect_false %n : i32
  check.expect_false(%n) : i32
  // CHECK-NEXT: check.expect_all_true %flags : tensor<2xi1>
  check.expect_all_true(%flags) : tensor<2xi1>
  return
}
