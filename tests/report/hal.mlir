// Each binary is its own name, as a FlatBuffer stores it, and then four bytes of code.
hal.executable @k8 {
  hal.interface @io {
    hal.interface.binding @arg0, set=0, binding=0, type="StorageBuffer", access="Read"
    hal.interface.binding @ret0, set=0, binding=1, type="StorageBuffer", access="Write|Discard"
  }
  hal.executable.entry_point @k8 attributes {interface = @io, ordinal = 0 : i32, signature = (tensor<4xf32>) -> tensor<4xf32>}
  hal.executable.binary attributes {data = dense<"0x020000006B38000001020304"> : vector<12xi8>, format = 1447906369 : i32} {
  }
}
hal.executable @k9 {
  hal.interface @io {
    hal.interface.binding @arg0, set=0, binding=0, type="StorageBuffer", access="Read"
    hal.interface.binding @ret0, set=0, binding=1, type="StorageBuffer", access="Write|Discard"
  }
  hal.executable.entry_point @k9 attributes {interface = @io, ordinal = 0 : i32, signature = (tensor<4xf32>) -> tensor<4xf32>}
  hal.executable.binary attributes {data = dense<"0x020000006B39000001020305"> : vector<12xi8>, format = 1447906369 : i32} {
  }
}
hal.executable @k10 {
  hal.interface @io {
    hal.interface.binding @arg0, set=0, binding=0, type="StorageBuffer", access="Read"
    hal.interface.binding @ret0, set=0, binding=1, type="StorageBuffer", access="Write|Discard"
  }
  hal.executable.entry_point @k10 attributes {interface = @io, ordinal = 0 : i32, signature = (tensor<4xf32>) -> tensor<4xf32>}
  hal.executable.binary attributes {data = dense<"0x030000006B31300001020304"> : vector<12xi8>, format = 1447906369 : i32} {
  }
}
