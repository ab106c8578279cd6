shapeproof_library(passes
  SOURCES activations.cc attention.cc channels_last.cc copies.cc elementwise.cc epilogues.cc
          norms.cc passes.cc rewriter.cc simplify.cc strided_view.cc
  PUBLIC shapeproof_plan shapeproof_device
  PRIVATE absl::function_ref)
