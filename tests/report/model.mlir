// Two products of a dynamic batch, with a skip connection around the second.
func.func @main(%x: tensor<?x8xf32>) -> tensor<?x16xf32> {
  %first.kernel = stablehlo.constant dense<0.5> : tensor<8x16xf32>
  %second.kernel = stablehlo.constant dense<0.25> : tensor<16x16xf32>
  %a = stablehlo.dot %x, %first.kernel : (tensor<?x8xf32>, tensor<8x16xf32>) -> tensor<?x16xf32>
  %b = stablehlo.tanh %a : tensor<?x16xf32>
  %c = stablehlo.dot %b, %second.kernel : (tensor<?x16xf32>, tensor<16x16xf32>) -> tensor<?x16xf32> loc("mixer")
  %d = stablehlo.add %c, %b : tensor<?x16xf32>
  return %d : tensor<?x16xf32>
}
