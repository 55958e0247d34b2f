// RUN: irkit-opt -p randomize-constants --verify-diagnostics %s | FileCheck %s

// CHECK: flow.variable @empty dense<[
flow.variable @empty : tensor<2xf32>
// CHECK: flow.variable @state mutable : tensor<2xf32>
flow.variable @state mutable : tensor<2xf32>

func.func @main() {
  // CHECK: %elided = stablehlo.constant dense<[{{.*}}]> : tensor<2xbf16>
  %elided = stablehlo.constant dense_resource<__elided__> : tensor<2xbf16>
  // CHECK: %opaque = stablehlo.constant dense<[
  %opaque = stablehlo.constant opaque<"", "0xDEADBEEF"> : tensor<2xf32>
  // CHECK: %apart = stablehlo.constant dense<[(
  %apart = stablehlo.constant dense_resource<apart> : tensor<2xcomplex<f32>>
  // CHECK: %sizes = stablehlo.constant dense<
  // expected-warning @+1 {{nothing shows what these integers were}}
  %sizes = stablehlo.constant dense_resource<__elided__> : tensor<9xi32>
  return
}
