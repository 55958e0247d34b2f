// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{the value must have its type}}
%0 = "iree.unfoldable_constant"() <{value = 1 : i32}> : () -> f32

// -----

// expected-error @+1 {{expected a number or a tensor}}
%0 = iree.unfoldable_constant "text"

// -----

%0 = iree.unfoldable_constant 1 : i32
// expected-error @+1 {{the results must be (i32), not (f32)}}
%1 = "iree.do_not_optimize"(%0) : (i32) -> f32
