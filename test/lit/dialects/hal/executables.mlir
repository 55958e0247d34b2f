// RUN: ROUNDTRIP

// CHECK: hal.executable @scale attributes {sym_visibility = "private"} {
hal.executable @scale attributes {sym_visibility = "private"} {
  // CHECK-NEXT: hal.interface @io {
  hal.interface @io {
    // CHECK-NEXT: binding @in, set=0, binding=3, type="UniformBuffer", access="Read"
    hal.interface.binding @in, set=0, binding=3, type="UniformBuffer", access="Read"
    // CHECK-NEXT: binding @out, set=1, binding=3, type="StorageBuffer", access="Read|Write"
    hal.interface.binding @out, set=1, binding=3, type="StorageBuffer", access="Read|Write"
  }
  // CHECK: entry_point @run attributes {interface = @io, ordinal = 0 : i32, signature = (tensor<2xf32>) -> tensor<2xf32>}
  hal.executable.entry_point @run attributes {ordinal = 0 : i32, interface = @io, signature = (tensor<2xf32>) -> tensor<2xf32>}
  // CHECK-NEXT: binary attributes {data = dense<[0, 127, -128, -1]> : vector<4xi8>, format = 7 : i32} {
  hal.executable.binary attributes {data = dense<"0x007F80FF"> : vector<4xi8>, format = 7 : i32} {
  }
  // CHECK: binary attributes {data = opaque<"", "0x00"> : vector<900xi8>, format = 8 : i32} {
  // CHECK-NEXT: module
  hal.executable.binary attributes {data = opaque<"", "0x00"> : vector<900xi8>, format = 8 : i32} {
    module {}
  }
}
