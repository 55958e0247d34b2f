// RUN: ROUNDTRIP

func.func @loop(%x: tensor<i32>, %go: tensor<i1>) {
  // CHECK: %0:2 = stablehlo.while(%i = %x, %more = %go) : tensor<i32>, tensor<i1> attributes {note}
  %0:2 = stablehlo.while(%i = %x, %more = %go) : tensor<i32>, tensor<i1> attributes {note}
  // CHECK: cond {
  cond {
    // CHECK: stablehlo.return %more : tensor<i1>
    stablehlo.return %more : tensor<i1>
  // CHECK: } do {
  } do {
    // CHECK: stablehlo.return %i, %go : tensor<i32>, tensor<i1>
    stablehlo.return %i, %go : tensor<i32>, tensor<i1>
  }
  return
}

// -----

func.func @regions_that_name_their_arguments_differently(%go: tensor<i1>) {
  // CHECK: stablehlo.while(%second = %go) : tensor<i1>
  // CHECK-NEXT: cond {
  // CHECK-NEXT: stablehlo.return %second
  %0 = "stablehlo.while"(%go) ({
  ^bb0(%first: tensor<i1>):
    stablehlo.return %first : tensor<i1>
  }, {
  ^bb0(%second: tensor<i1>):
    stablehlo.return %second : tensor<i1>
  }) : (tensor<i1>) -> tensor<i1>
  return
}

// -----

func.func @branches_of_different_sizes(%go: tensor<i1>, %fixed: tensor<4xf32>, %open: tensor<?xf32>) {
  // CHECK: %0 = "stablehlo.if"(%go) ({
  %0 = "stablehlo.if"(%go) ({
    stablehlo.return %fixed : tensor<4xf32>
  }, {
    stablehlo.return %open : tensor<?xf32>
  // CHECK: }) : (tensor<i1>) -> tensor<?xf32>
  }) : (tensor<i1>) -> tensor<?xf32>
  return
}

// -----

func.func @tuples_and_tokens(%x: tensor<i32>) {
  // CHECK: %0 = stablehlo.create_token : !stablehlo.token
  %0 = stablehlo.create_token : !stablehlo.token
  // CHECK: %1 = stablehlo.after_all %0, %0 : !stablehlo.token
  %1 = stablehlo.after_all %0, %0 : !stablehlo.token
  // CHECK: %2 = stablehlo.tuple %x, %1 : tuple<tensor<i32>, !stablehlo.token>
  %2 = stablehlo.tuple %x, %1 : tuple<tensor<i32>, !stablehlo.token>
  // CHECK: %3 = stablehlo.get_tuple_element %2[0] : (tuple<tensor<i32>, !stablehlo.token>) -> tensor<i32>
  %3 = stablehlo.get_tuple_element %2[0] : (tuple<tensor<i32>, !stablehlo.token>) -> tensor<i32>
  // CHECK: %4 = stablehlo.tuple : tuple<>
  %4 = stablehlo.tuple : tuple<>
  // CHECK: %5:2 = stablehlo.optimization_barrier %x, %0 : tensor<i32>, !stablehlo.token
  %5:2 = stablehlo.optimization_barrier %x, %0 : tensor<i32>, !stablehlo.token
  // CHECK: stablehlo.optimization_barrier()
  stablehlo.optimization_barrier()
  return
}

// -----

func.func @calls(%x: tensor<i32>) -> tensor<i32> {
  // CHECK: stablehlo.custom_call @"my target"(%x) {has_side_effect = true, note} : (tensor<i32>) -> ()
  stablehlo.custom_call @"my target"(%x) {has_side_effect = true, note} : (tensor<i32>) -> ()
  // CHECK: %0 = stablehlo.composite "my.op" %x {decomposition = @calls, version = 2 : i32} : (tensor<i32>) -> tensor<i32>
  %0 = stablehlo.composite "my.op" %x {decomposition = @calls, version = 2 : i32} : (tensor<i32>) -> tensor<i32>
  // CHECK: check.expect_close %x, %0, min_ulp_difference = 1, max_ulp_difference = 2 : tensor<i32>, tensor<i32>
  check.expect_close %x, %0, min_ulp_difference = 1, max_ulp_difference = 2 : tensor<i32>, tensor<i32>
  // CHECK: %1 = iree.dynamic_shape_constant dense<1> : tensor<4xi32> -> tensor<?xi32>
  %1 = iree.dynamic_shape_constant dense<1> : tensor<4xi32> -> tensor<?xi32>
  return %0 : tensor<i32>
}
