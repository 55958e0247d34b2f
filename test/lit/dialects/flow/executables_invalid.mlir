// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{it must hold one module}}
flow.executable @ex { flow.dispatch.entry @f }

// -----

flow.executable @ex {
  // expected-error @+1 {{@f has no body}}
  flow.dispatch.entry @f
  module { func.func private @f() }
}

// -----

flow.executable @ex {
  flow.dispatch.entry @f
  module { func.func @f() { return } }
}
%n = arith.constant 1 : index
// expected-error @+1 {{the operands must be (), not (index)}}
flow.dispatch @ex::@f[%n : index](%n) : (index) -> ()

// -----

flow.executable @ex {
  flow.dispatch.entry @f
  module { func.func @f() { return } }
}
%n = arith.constant 1 : index
// expected-error @+1 {{@ex::@g is not defined}}
flow.dispatch @ex::@g[%n : index]() : () -> ()

// -----

func.func private @f()
%n = arith.constant 1 : index
// expected-error @+1 {{@f is a func.func, not a flow.dispatch.entry}}
flow.dispatch @f[%n : index]() : () -> ()

// -----

// expected-error @+1 {{it must neither check a value nor store one}}
flow.executable @ex {
  module {
    func.func @f(%x: i32) {
      check.expect_true %x : i32
      return
    }
  }
}
