// What was not expected and what did not come both fail, and one part does not stop the next.
// RUN: not irkit-opt --split-input-file --verify-diagnostics %s 2>&1 >/dev/null | FileCheck %s

// CHECK: verify_diagnostics.mlir:5:1: error: unexpected error: unknown op 'made.up'
made.up

// -----

// CHECK: error: expected error 'never' was not produced
// expected-error @below {{never}}
module {}

// -----

// CHECK-NOT: made.right
made.right
// expected-error-re @above {{unknown op '{{[a-z.]+}}'}}
