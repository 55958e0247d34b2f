// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{redefinition of symbol "io"}}
hal.executable @e { hal.interface @io {} hal.interface @io {} }

// -----

// expected-error @+1 {{it may hold only interfaces, entry points and binaries}}
hal.executable @e { module {} }

// -----

// expected-error @+1 {{the ordinal 0 is used twice}}
hal.executable @e {
  hal.interface @io {}
  hal.executable.entry_point @a attributes {interface = @io, ordinal = 0 : i32, signature = () -> ()}
  hal.executable.entry_point @b attributes {interface = @io, ordinal = 0 : i32, signature = () -> ()}
}

// -----

hal.executable @e {
  // expected-error @+1 {{the ordinal must not be negative}}
  hal.executable.entry_point @a attributes {interface = @io, ordinal = -1 : i32, signature = () -> ()}
}

// -----

hal.executable @e {
  // expected-error @+1 {{@io is not defined}}
  hal.executable.entry_point @a attributes {interface = @io, ordinal = 0 : i32, signature = () -> ()}
}

// -----

hal.executable @e {
  // expected-error @+1 {{the data must be a vector of bytes}}
  hal.executable.binary attributes {data = dense<1> : vector<4xi32>, format = 0 : i32}
}

// -----

hal.executable @e {
  // expected-error @+1 {{it may hold only one module}}
  hal.executable.binary attributes {data = dense<1> : vector<4xi8>, format = 0 : i32} {
    hal.interface @io {}
  }
}
