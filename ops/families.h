// The families of built-in operators. Each is a file, whose one function adds them to the table.
#pragma once

#include "ops/registry.h"

// clang-format off
#define SP_FOR_EACH_FAMILY(X) \
  X(onnx, AddActivations) X(onnx, AddAttention) X(onnx, AddContainers) X(onnx, AddConvolution) \
  X(onnx, AddElementwise) X(onnx, AddGenerators) X(onnx, AddImages) X(onnx, AddIndexing) \
  X(onnx, AddLinear) X(onnx, AddLosses) X(onnx, AddMicrosoftAttention) X(onnx, AddMicrosoftFused) \
  X(onnx, AddMovement) X(onnx, AddNormalizations) X(onnx, AddPacking) X(onnx, AddPadding) \
  X(onnx, AddPooling) X(onnx, AddQuantization) X(onnx, AddRandom) X(onnx, AddRearranging) \
  X(onnx, AddRecurrent) X(onnx, AddReductions) X(onnx, AddReshaping) X(onnx, AddResizing) \
  X(onnx, AddSelection) X(onnx, AddSignal) X(onnx, AddText) \
  X(onnx, AddMicrosoftQuantized) X(onnx, AddMicrosoftQuantizedWeights) \
  X(ml, AddEncoders) X(ml, AddLinearModels) X(ml, AddMaps) X(ml, AddPreprocessing) X(ml, AddTrees) \
  X(ragged, AddNesting) X(ragged, AddPacked) \
  X(tosa, AddConversions) X(tosa, AddElementwise) X(tosa, AddLayout) X(tosa, AddStructure) \
  X(tosa, AddWindows)
// clang-format on

#define SP_DECLARE_FAMILY(folder, add) \
  namespace shapeproof::folder {       \
  void add(Registry& registry);        \
  }
SP_FOR_EACH_FAMILY(SP_DECLARE_FAMILY)
#undef SP_DECLARE_FAMILY
