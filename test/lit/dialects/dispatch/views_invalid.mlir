// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{the size must not be negative}}
%arena = dispatch.arena -1

// -----

%arena = dispatch.arena 16
// expected-error @+1 {{bytes 4 to 20 leave an arena of 16}}
%p = dispatch.view %arena[4] : memref<4xf32>

// -----

%arena = dispatch.arena 16
// expected-error @+1 {{offset 2 is no multiple of 4}}
%p = dispatch.view %arena[2] : memref<f32>

// -----

%arena = dispatch.arena 16
// expected-error @+1 {{its shape must be static}}
%p = dispatch.view %arena[0] : memref<?xf32>

// -----

func.func @foreign_arena(%arena: !dispatch.arena) {
  // expected-error @+1 {{its arena must be a dispatch.arena of the same block}}
  %p = dispatch.view %arena[0] : memref<f32>
  return
}

// -----

func.func @foreign_buffer(%p: memref<f32>) {
  // expected-error @+1 {{each buffer must be a dispatch.view of the same block}}
  %0 = dispatch.read %p : memref<f32> -> tensor<f32>
  return
}

// -----

%arena = dispatch.arena 4
%p = dispatch.view %arena[0] : memref<f32>
// expected-error @+1 {{the result must be (tensor<f32>)}}
%0 = dispatch.read %p : memref<f32> -> tensor<i32>
