target_sources(shapeproof_cpu PRIVATE
  attend.cc attention.cc bodies.cc boxes.cc einsum.cc integer_products.cc linear.cc
  microsoft_attention.cc offsets.cc packed_weights.cc packing.cc plain.cc quantize.cc random.cc
  recurrent.cc resize.cc sampling.cc scatter.cc selection.cc signal.cc simd_dots.cc statistics.cc
  tokens.cc)
