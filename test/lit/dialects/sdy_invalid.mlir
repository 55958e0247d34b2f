// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @other_type(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result must be}}
  %0 = "sdy.reshard"(%x) <{sharding = #sdy.sharding<@mesh, [{"a"}]>}> : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @direction(%x: tensor<4xf32>) {
  // expected-error @+1 {{unknown direction}}
  %0 = "sdy.propagation_barrier"(%x) <{allowed_direction = 9 : i32}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @arguments(%x: tensor<4xf32>) {
  // expected-error @+1 {{the region's arguments must have 1}}
  sdy.manual_computation(%x) manual_axes={} () {
    sdy.return
  } : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @types(%x: tensor<4xf32>) {
  // expected-error @+1 {{the op's own types}}
  sdy.named_computation<"f">(%x) (%y: tensor<f32>) {
    sdy.return
  } : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @stray_return() {
  // expected-error @+1 {{it must end an sdy computation}}
  sdy.return
}
