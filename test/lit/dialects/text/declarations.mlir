// RUN: ROUNDTRIP

// CHECK: func.func private @external(tensor<4xf32> {my.note = 1 : i32}, tensor<i1>) -> tensor<i1>
func.func private @external(tensor<4xf32> {my.note = 1 : i32} loc("x"), tensor<i1>) -> tensor<i1>

// CHECK: func.func private @named(tensor<4xf32> {my.note})
func.func private @named(%x: tensor<4xf32> {my.note})
