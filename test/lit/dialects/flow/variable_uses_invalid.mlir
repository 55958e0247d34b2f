// RUN: irkit-opt --split-input-file --verify-diagnostics %s

flow.variable @weight : f32
// expected-error @+1 {{@wieght is not defined; did you mean '@weight'?}}
%0 = flow.variable.load @wieght : f32

// -----

flow.variable @v : f32
// expected-error @+1 {{the result must be (f32), not (i32)}}
%0 = flow.variable.load @v : i32

// -----

flow.variable @v : f32
%0 = flow.variable.load @v : f32
// expected-error @+1 {{@v is not mutable}}
flow.variable.store %0, @v : f32

// -----

flow.variable @v mutable : f32
%0 = arith.constant 1 : i32
// expected-error @+1 {{the value must be (f32), not (i32)}}
flow.variable.store %0, @v : i32

// -----

flow.variable @v : f32
// expected-error @+1 {{the result must be (!iree.ptr<f32>)}}
%0 = flow.variable.address @v : !iree.ptr<i32>

// -----

func.func @load(%p: !iree.ptr<f32>) {
  // expected-error @+1 {{the address must be (!iree.ptr<i32>)}}
  %0 = flow.variable.load.indirect %p : !iree.ptr<f32> -> i32
  return
}

// -----

func.func @store(%p: !iree.ptr<f32>, %x: i32) {
  // expected-error @+1 {{the address must be (!iree.ptr<i32>)}}
  flow.variable.store.indirect %x, %p : i32 -> !iree.ptr<f32>
  return
}
