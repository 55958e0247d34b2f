// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{it cannot have both a value and an initializer}}
flow.variable @v init(@f) 1 : i32

// -----

// expected-error @+1 {{the value must have its type}}
"flow.variable"() <{sym_name = "v", type = f32, initial_value = 1 : i32}> : () -> ()

// -----

func.func private @f() -> i32
// expected-error @+1 {{the initializer's results must be (f32), not (i32)}}
flow.variable @v init(@f) : f32

// -----

func.func private @f(f32) -> f32
// expected-error @+1 {{the initializer's arguments must be ()}}
flow.variable @v init(@f) : f32

// -----

// expected-error @+1 {{expected a number or a tensor}}
flow.variable @v "text"
