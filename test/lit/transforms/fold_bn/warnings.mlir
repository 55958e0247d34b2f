// These come without --remarks.
// RUN: irkit-opt --split-input-file --pass fold-bn --verify-diagnostics %s

!t = tensor<1x2xf32>
func.func @arguments(%x: !t, %k: tensor<2x2xf32>) -> !t {
  %c = stablehlo.constant dense<[[2.0, 3.0]]> : !t
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : (!t, tensor<2x2xf32>) -> !t
  // expected-warning @+1 {{the kernel is an argument; bind the parameters with --weights}}
  %1 = stablehlo.multiply %0, %c : !t
  return %1 : !t
}

// -----

!t = tensor<1x1xf32>
func.func @stored_apart(%x: !t) -> !t {
  %c = stablehlo.constant dense_resource<gamma> : tensor<f32>
  %spread = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> !t
  %0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
  // expected-warning @+1 {{its factor is stored apart from the IR; bind the parameters with --weights}}
  %1 = stablehlo.multiply %0, %spread : !t
  return %1 : !t
}

// -----

!t = tensor<1x1xf32>
func.func @dispatched(%n: index, %x: !t) -> !t {
  %y = flow.dispatch.region[%n : index](%a = %x : !t) -> !t {
    %0 = stablehlo.convolution(%a, %a) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
    {batch_group_count = 1, feature_group_count = 1} : !t
    // expected-warning @+1 {{run inline-dispatches first}}
    %1 = stablehlo.multiply %0, %a : !t
    flow.return %1 : !t
  }
  return %y : !t
}
