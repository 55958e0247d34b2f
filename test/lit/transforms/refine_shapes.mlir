// RUN: irkit-opt --split-input-file --allow-unregistered-dialect -p 'refine-shapes{inputs="4xf32"}' %s | FileCheck %s

// CHECK-LABEL: func.func @sizes_are_computed(%x: tensor<4xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: %y = stablehlo.broadcast_in_dim %x, dims = [1] {note} : (tensor<4xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: return %y
func.func @sizes_are_computed(%x: tensor<?xf32>) -> tensor<?x?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %both = stablehlo.broadcast_in_dim %n, dims = [] : (tensor<i32>) -> tensor<2xi32>
  %by = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
  %sizes = stablehlo.divide %both, %by : tensor<2xi32>
  %y = stablehlo.dynamic_broadcast_in_dim %x, %sizes, dims = [1] {note} : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func.func @a_callee_is_copied_for_each_shape
// CHECK-NEXT: call @double(%x) : (tensor<4xf32>) -> tensor<8xf32>
// CHECK-NEXT: call @double_2(%y) : (tensor<8xf32>) -> tensor<16xf32>
// CHECK-NOT: ?
func.func @a_callee_is_copied_for_each_shape(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = call @double(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %z = call @double(%y) : (tensor<?xf32>) -> tensor<?xf32>
  return %z : tensor<?xf32>
}
func.func private @double(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @a_loop_keeps_open_only_the_size_that_changes
// CHECK-SAME: -> (tensor<4xf32>, tensor<?xf32>)
// CHECK: stablehlo.while
// CHECK-SAME: : tensor<4xf32>, tensor<?xf32>
// CHECK: stablehlo.concatenate %same, %grown, dim = 0 : (tensor<4xf32>, tensor<?xf32>) -> tensor<?xf32>
func.func @a_loop_keeps_open_only_the_size_that_changes(%x: tensor<?xf32>, %go: tensor<i1>) -> (tensor<?xf32>, tensor<?xf32>) {
  %r:2 = stablehlo.while(%same = %x, %grown = %x) : tensor<?xf32>, tensor<?xf32>
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %more = stablehlo.concatenate %same, %grown, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %same, %more : tensor<?xf32>, tensor<?xf32>
  }
  return %r#0, %r#1 : tensor<?xf32>, tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @a_size_that_a_loop_only_carries_stays_known
// CHECK-SAME: -> tensor<4xf32>
// CHECK: stablehlo.iota dim = 0 : tensor<4xf32>
func.func @a_size_that_a_loop_only_carries_stays_known(%x: tensor<?xf32>, %go: tensor<i1>) -> tensor<?xf32> {
  %four = stablehlo.constant dense<4> : tensor<1xi32>
  %r:2 = stablehlo.while(%n = %four, %y = %x) : tensor<1xi32>, tensor<?xf32>
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
    stablehlo.return %n, %next : tensor<1xi32>, tensor<?xf32>
  }
  return %r#1 : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @the_branch_that_the_sizes_rule_out_is_dropped
// CHECK-NEXT: return %x : tensor<4xf32>
func.func @the_branch_that_the_sizes_rule_out_is_dropped(%x: tensor<?xf32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %y = "stablehlo.case"(%n) ({
    %eight = stablehlo.slice %x [0:8] : (tensor<?xf32>) -> tensor<8xf32>
    stablehlo.return %eight : tensor<8xf32>
  }, {
    stablehlo.return %x : tensor<?xf32>
  }) : (tensor<i32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @branches_of_different_shapes_stay_dynamic
// CHECK: }) : (tensor<i1>) -> tuple<tensor<4xf32>, tensor<?xf32>>
func.func @branches_of_different_shapes_stay_dynamic(%x: tensor<?xf32>, %p: tensor<i1>) {
  %y = "stablehlo.if"(%p) ({
    %long = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    %t = stablehlo.tuple %x, %long : tuple<tensor<?xf32>, tensor<?xf32>>
    stablehlo.return %t : tuple<tensor<?xf32>, tensor<?xf32>>
  }, {
    %t = stablehlo.tuple %x, %x : tuple<tensor<?xf32>, tensor<?xf32>>
    stablehlo.return %t : tuple<tensor<?xf32>, tensor<?xf32>>
  }) : (tensor<i1>) -> tuple<tensor<?xf32>, tensor<?xf32>>
  return
}

// -----

// CHECK-LABEL: func.func @blocks_take_what_all_their_predecessors_give
// CHECK: (%same: tensor<4xf32>, %grown: tensor<?xf32>)
// CHECK: return %same : tensor<4xf32>
func.func @blocks_take_what_all_their_predecessors_give(%x: tensor<?xf32>, %go: i1) -> tensor<?xf32> {
  cf.br ^loop(%x, %x : tensor<?xf32>, tensor<?xf32>)
^loop(%same: tensor<?xf32>, %grown: tensor<?xf32>):
  %more = stablehlo.concatenate %same, %grown, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  cf.cond_br %go, ^loop(%same, %more : tensor<?xf32>, tensor<?xf32>), ^done
^done:
  return %same : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @an_op_of_another_dialect_keeps_its_operand_type
// CHECK-NEXT: %[[OPEN:.*]] = stablehlo.convert %x : (tensor<4xf32>) -> tensor<?xf32>
// CHECK-NEXT: "other.use"(%[[OPEN]])
func.func @an_op_of_another_dialect_keeps_its_operand_type(%x: tensor<?xf32>) {
  "other.use"(%x) : (tensor<?xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @types_pass_through_barriers_fusions_and_checks
// CHECK-NOT: ?
// CHECK: check.expect_eq %y, %z : tensor<4xf32>
func.func @types_pass_through_barriers_fusions_and_checks(%x: tensor<?xf32>) {
  %y = iree.do_not_optimize(%x) : tensor<?xf32>
  %z = "mhlo.fusion"(%y) ({
  ^bb0(%inner: tensor<?xf32>):
    stablehlo.return %inner : tensor<?xf32>
  }) : (tensor<?xf32>) -> tensor<?xf32>
  check.expect_eq %y, %z : tensor<?xf32>
  return
}

// -----

// CHECK-LABEL: func.func @a_known_size_replaces_a_bound(%x: tensor<4xf32>) -> tensor<3xf32>
// CHECK-NEXT: stablehlo.slice %x [0:3]
func.func @a_known_size_replaces_a_bound(%x: tensor<?xf32>) -> tensor<?xf32, #stablehlo.bounds<8>> {
  %n = stablehlo.constant dense<3> : tensor<i32>
  %y = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<?xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<8>>
  return %y : tensor<?xf32, #stablehlo.bounds<8>>
}

// -----

// CHECK: func.func private @recursive_1(%x: tensor<?xf32>)
// CHECK: func.func @recursive(%x: tensor<4xf32>)
func.func @recursive(%x: tensor<?xf32>) {
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  call @recursive(%y) : (tensor<?xf32>) -> ()
  return
}
