#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

// The shape of a batch of images with the channels second, where `last` says that they come last.
Term ChannelsSecond(const Term& shape, const Term& last);
// The way back.
Term ChannelsRestored(const Term& shape, const Term& last);

// The attributes that all sliding windows share. Some operators lack `dilations` or `auto_pad`.
struct Window {
  Window(const Term& spatial_dims, const Term& kernel_sizes, bool dilated, bool auto_padded);

  void Require(Rule& rule) const;
  // Returns the output's spatial dims.
  Term Slide(Rule& rule, const Term& ceil, const Term& channels_last = false) const;

  Term sizes;
  Term count;
  Term kernel;
  Term dilations;
  Term strides;
  Term spans;
  Term auto_pad;
  Term upper;
  Term same;
  Term written_pads;
  Term fixed;
  bool takes_dilations_and_auto_pad;
};

}  // namespace shapeproof::onnx
