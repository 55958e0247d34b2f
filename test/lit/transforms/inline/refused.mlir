// RUN: irkit-opt --split-input-file --pass inline --remarks --verify-diagnostics %s | FileCheck %s

func.func private @declared()
func.func private @branches() {
  cf.br ^end
^end:
  return
}
func.func private @recursive() {
  // expected-remark @+1 {{@recursive leads to a recursive call}}
  call @recursive() : () -> ()
  return
}

// CHECK-LABEL: @main
// CHECK-COUNT-3: call
func.func @main() {
  // expected-remark @+1 {{@declared has no body}}
  call @declared() : () -> ()
  // expected-remark @+1 {{@branches has several blocks}}
  call @branches() : () -> ()
  // expected-remark @+1 {{@recursive leads to a recursive call}}
  call @recursive() : () -> ()
  return
}
