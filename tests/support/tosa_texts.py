"""TOSA in MLIR text: a branch, a loop, and a module with much of the syntax."""

ANY = "tensor<?x?xf32>"

BRANCH = f"""\
func.func @main(%c: tensor<i1>, %x: tensor<64x3xf32>) -> {ANY} {{
  %r = "tosa.cond_if"(%c, %x) ({{
  ^bb0(%a: {ANY}):
    %v = tosa.abs %a : ({ANY}) -> {ANY}
    tosa.yield %v : {ANY}
  }}, {{
  ^bb0(%a: {ANY}):
    %w = tosa.concat %a, %a {{axis = 1 : i32}} : ({ANY}, {ANY}) -> {ANY}
    tosa.yield %w : {ANY}
  }}) : (tensor<i1>, tensor<64x3xf32>) -> {ANY}
  return %r : {ANY}
}}
"""

LOOP = f"""\
func.func @main(%x: tensor<64x3xf32>, %t: tensor<1x10x2xf32>) -> {ANY} {{
  %zero = "tosa.const"() <{{values = dense<0> : tensor<1x1xi32>}}> : () -> tensor<1x1xi32>
  %one = "tosa.const"() <{{values = dense<1> : tensor<1x1xi32>}}> : () -> tensor<1x1xi32>
  %end = "tosa.const"() <{{values = dense<10> : tensor<1x1xi32>}}> : () -> tensor<1x1xi32>
  %e = tosa.exp %x : (tensor<64x3xf32>) -> {ANY}
  %r:2 = tosa.while_loop (%i = %zero, %v = %e) : (tensor<1x1xi32>, {ANY})
      -> (tensor<1x1xi32>, {ANY}) {{
    %c = tosa.greater %end, %i : (tensor<1x1xi32>, tensor<1x1xi32>) -> tensor<1x1xi1>
    tosa.yield %c : tensor<1x1xi1>
  }} do {{
  ^bb0(%i: tensor<1x1xi32>, %v: {ANY}):
    %g = tosa.gather %t, %i : (tensor<1x10x2xf32>, tensor<1x1xi32>) -> tensor<1x1x2xf32>
    %j = tosa.add %i, %one : (tensor<1x1xi32>, tensor<1x1xi32>) -> tensor<1x1xi32>
    %w = tosa.concat %v, %x {{axis = 1 : i32}} : ({ANY}, tensor<64x3xf32>) -> {ANY}
    tosa.yield %j, %w : tensor<1x1xi32>, {ANY}
  }}
  return %r#1 : {ANY}
}}
"""

RICH = """\
// A comment with a "quote and an é.
!image = tensor<?x4x!quant.uniform<i8<-127:127>:f32:1, {0.5,0.25:3,1.0e-01,2.0}>>
#rows = dense<[[0, 2]]> : tensor<1x2xi32>
module @net attributes {tf.versions = {producer = 1 : i32}, a.m = affine_map<(d0) -> (d0)>} {
  tosa.variable @state = dense<0.0> : tensor<4xf32>
  func.func private @square(%a: tensor<4xf32>) -> tensor<4xf32> {
    %0 = tosa.pow %a, %a : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
  func.func @"größe"(%x: !image {tf.name = "entrée"} loc("x"), %t: tensor<1x3x2xf32>)
      -> (tensor<?x1xi8> {a.b}, tensor<1x2x2xf32>) attributes {entry} {
    %m = tosa.reduce_max %x {axis = 1 : i32, nan_mode = "IGNORE", tag} : (!image) -> tensor<?x1xi8>
    %i = "tosa.const"() <{values = #rows}> : () -> tensor<1x2xi32> loc(#here)
    %g = "tosa.gather"(%t, %i) : (tensor<1x3x2xf32>, tensor<1x2xi32>) -> tensor<1x2x2xf32>
    %s = tosa.variable_read @state : tensor<4xf32>
    %q = call @square(%s) : (tensor<4xf32>) -> tensor<4xf32>
    tosa.variable_write @state, %q : tensor<4xf32>
    %c:2 = tosa.custom %q {operator_name = "a\\22b", domain_name = "", implementation_attrs = "{}"}
        : (tensor<4xf32>) -> (tensor<?xf32>, tensor<2xi8>) loc(fused["a", "b.py":1:2])
    %n = tosa.bitwise_not %c#1 : (tensor<2xi8>) -> tensor<2xi8>
    return %m, %g : tensor<?x1xi8>, tensor<1x2x2xf32>
  }
}
#here = loc("net.py":12:3)
"""
