// RUN: ROUNDTRIP

// CHECK: dispatch.kernel @copy(%a: tensor<4xf32>) attributes {algorithm = "reference"} {
dispatch.kernel @copy(%a: tensor<4xf32>) attributes {algorithm = "reference"} {
  // CHECK-NEXT: dispatch.return %a : tensor<4xf32>
  dispatch.return %a : tensor<4xf32>
}

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: %arena = dispatch.arena 80{{$}}
  %arena = dispatch.arena 80
  // CHECK-NEXT: %spare = dispatch.arena 8 scratch
  %spare = dispatch.arena 8 scratch
  // CHECK-NEXT: %p = dispatch.view %arena[64] : memref<4xf32>
  %p = dispatch.view %arena[64] : memref<4xf32>
  %q = dispatch.view %arena[64] : memref<4xf32>
  %s = dispatch.view %spare[0] : memref<8xi8>
  // CHECK: dispatch.launch @copy ins(%x) outs(%p) scratch(%s)
  dispatch.launch @copy ins(%x) outs(%p) scratch(%s)
  // CHECK-NEXT: dispatch.launch @copy ins(%p) outs(%q over %p) {note}
  dispatch.launch @copy ins(%p) outs(%q over %p) {note}
  // CHECK-NEXT: %y = dispatch.read %q : memref<4xf32> -> tensor<4xf32>
  %y = dispatch.read %q : memref<4xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}
