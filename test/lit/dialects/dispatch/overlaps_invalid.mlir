// RUN: irkit-opt --split-input-file --verify-diagnostics %s

dispatch.kernel @copy(%a: tensor<2xf32>) { dispatch.return %a : tensor<2xf32> }
func.func @overlap(%x: tensor<2xf32>) {
  %arena = dispatch.arena 12
  %p = dispatch.view %arena[0] : memref<2xf32>
  %q = dispatch.view %arena[4] : memref<2xf32>
  dispatch.launch @copy ins(%x) outs(%p)
  // expected-error @+1 {{writes %q (bytes 4 to 12), which overlaps the live %p (bytes 0 to 8)}}
  dispatch.launch @copy ins(%p) outs(%q)
  return
}

// -----

dispatch.kernel @copy(%a: tensor<f32>) { dispatch.return %a : tensor<f32> }
func.func @scratch_over_an_output(%x: tensor<f32>) {
  %arena = dispatch.arena 4
  %p = dispatch.view %arena[0] : memref<f32>
  %s = dispatch.view %arena[3] : memref<i8>
  // expected-error @+1 {{which overlaps the live %p}}
  dispatch.launch @copy ins(%x) outs(%p) scratch(%s)
  return
}

// -----

dispatch.kernel @copy(%a: tensor<f32>) { dispatch.return %a : tensor<f32> }
func.func @update_of_a_live_view(%x: tensor<f32>) {
  %arena = dispatch.arena 4
  %p = dispatch.view %arena[0] : memref<f32>
  %q = dispatch.view %arena[0] : memref<f32>
  dispatch.launch @copy ins(%x) outs(%p)
  // expected-error @+1 {{overwrites %p (bytes 0 to 4), which is used later}}
  dispatch.launch @copy ins(%p) outs(%q over %p)
  %0 = dispatch.read %p : memref<f32> -> tensor<f32>
  return
}
