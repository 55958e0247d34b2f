// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func @undefined(%image: f32) -> f32 {
  // expected-error @+1 {{%imgae is not defined; did you mean '%image'?}}
  return %imgae : f32
}

// -----

// expected-error @+1 {{the op has 1 result, not 2}}
%0:2 = arith.constant 1 : i32

// -----

func.func private @f()
// expected-error @+1 {{@f is already defined}}
func.func private @f()

// -----

func.func private @relu()
// expected-error @+1 {{@rleu is not defined; did you mean '@relu'?}}
func.call @rleu() : () -> ()

// -----

func.func private @f(i32)
// expected-error @+1 {{the operands must be (i32), not ()}}
func.call @f() : () -> ()

// -----

// expected-error @+1 {{--allow-unregistered-dialect keeps such an op as it is}}
"qqq.www"() : () -> ()
