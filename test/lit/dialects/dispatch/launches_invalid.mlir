// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{it must return tensors of static shape}}
dispatch.kernel @k(%a: tensor<?xf32>) { dispatch.return %a : tensor<?xf32> }

// -----

dispatch.kernel @k(%a: tensor<f32>) { dispatch.return }
// expected-error @+1 {{the inputs must be (tensor<f32>), not ()}}
dispatch.launch @k ins() outs()

// -----

dispatch.kernel @k() { dispatch.return }
%arena = dispatch.arena 4
%p = dispatch.view %arena[0] : memref<f32>
// expected-error @+1 {{the outputs must be (), not (tensor<f32>)}}
dispatch.launch @k ins() outs(%p)

// -----

%arena = dispatch.arena 8
%p = dispatch.view %arena[0] : memref<f32>
%q = dispatch.view %arena[4] : memref<f32>
// expected-error @+1 {{must have the arena, offset and type of what it overwrites}}
dispatch.launch @k ins(%p) outs(%q over %p)

// -----

%arena = dispatch.arena 4
%p = dispatch.view %arena[0] : memref<f32>
// expected-error @+1 {{only an input can be overwritten}}
dispatch.launch @k ins() outs(%p over %p)

// -----

// expected-error @+1 {{%p is not defined above}}
dispatch.launch @k ins(%p) outs()

// -----

// expected-error @+1 {{each of its values must be a tensor of static shape}}
dispatch.kernel @k(%a: tensor<?xf32>) { dispatch.return }
