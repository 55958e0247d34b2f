// RUN: irkit-opt --split-input-file --verify-diagnostics %s

%arena = dispatch.arena 4
%p = dispatch.view %arena[0] : memref<f32>
// expected-error @+1 {{before any launch has written it}}
%0 = dispatch.read %p : memref<f32> -> tensor<f32>

// -----

dispatch.kernel @copy(%a: tensor<f32>) { dispatch.return %a : tensor<f32> }
func.func @written_twice(%x: tensor<f32>) {
  %arena = dispatch.arena 4
  %p = dispatch.view %arena[0] : memref<f32>
  dispatch.launch @copy ins(%x) outs(%p)
  // expected-error @+1 {{which is already written}}
  dispatch.launch @copy ins(%x) outs(%p)
  return
}

// -----

func.func @escape() -> memref<f32> {
  %arena = dispatch.arena 4
  %p = dispatch.view %arena[0] : memref<f32>
  // expected-error @+1 {{cannot take a view; copy it out with dispatch.read}}
  return %p : memref<f32>
}
