// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @isolation(%n: index, %x: f32) {
  %0 = flow.dispatch.region[%n : index]() -> f32 {
    // expected-error @+1 {{%x is not defined in this region, which is isolated}}
    flow.return %x : f32
  }
  return
}

// -----

func.func @results(%x: f32) {
  // expected-error @+1 {{the returned values must be (i32), not (f32)}}
  %0 = flow.ex.stream.fragment(%a = %x : f32) -> i32 {
    flow.return %a : f32
  }
  return
}

// -----

func.func @captures(%x: f32) {
  // expected-error @+1 {{the region's arguments must be (f32), not ()}}
  "flow.ex.stream.fragment"(%x) ({ flow.return }) : (f32) -> ()
  return
}

// -----

func.func @stray_return() {
  // expected-error @+1 {{invalid flow.return}}
  flow.return
}
