// RUN: irkit-opt --split-input-file --remarks --verify-diagnostics -p 'refine-shapes{inputs="4xf32"}' %s

func.func @an_op_that_the_inputs_do_not_suit(%x: tensor<?xf32>, %y: tensor<5xf32>) {
  // expected-error @+1 {{with these inputs, add is invalid: the operands must have one shape, not [4] and [5]}}
  %sum = stablehlo.add %x, %y : (tensor<?xf32>, tensor<5xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @a_failed_assertion(%x: tensor<?xf32>) {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %least = stablehlo.constant dense<8> : tensor<i32>
  %holds = stablehlo.compare GE, %n, %least : (tensor<i32>, tensor<i32>) -> tensor<i1>
  // expected-error @+1 {{4 is less than 8}}
  stablehlo.custom_call @shape_assertion(%holds, %n, %least) {error_message = "{0} is less than {1}"} : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()
  return
}

// -----

func.func @only_the_source_of_a_dynamic_shape_is_pointed_at(%x: tensor<?xf32>, %n: tensor<1xi32>) {
  // expected-remark @+1 {{stays dynamic: the inputs' shapes do not decide this tensor<?xf32>}}
  %count = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  %down = stablehlo.negate %count : tensor<?xf32>
  return
}
