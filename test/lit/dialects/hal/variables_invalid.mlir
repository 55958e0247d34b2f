// RUN: irkit-opt --split-input-file --verify-diagnostics %s

func.func private @f() -> i1
// expected-error @+1 {{the initializer's results must be (!hal.device), not (i1)}}
hal.variable @v init(@f) : !hal.device

// -----

hal.variable @v : i1
// expected-error @+1 {{the result must be (i1), not (!hal.device)}}
%d = hal.variable.load @v : !hal.device

// -----

flow.variable @v : i1
// expected-error @+1 {{@v is a flow.variable, not a hal.variable}}
%d = hal.variable.load @v : i1

// -----

hal.variable @v : !hal.device
%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{@v is not mutable}}
hal.variable.store %d, @v : !hal.device

// -----

hal.variable @v mutable : i1
%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{the value must be (i1), not (!hal.device)}}
hal.variable.store %d, @v : !hal.device
