#include "ops/ragged/use.h"

namespace shapeproof::ragged {

std::vector<std::pair<std::string, std::string>> ConstraintsOf(RaggedUse use) {
  using enum RaggedUse;
  using Line = std::pair<std::string, std::string>;
  const Line same = {kSameOffsets, "ragged inputs have equal offsets"};
  const Line dense = {kDenseExtent, "a dense input has 1 on the ragged axis"};
  const Line offsets = {kOffsets, "the offsets start at 0, never fall, and end at the total"};
  const Line fits = {kFits, "no component is longer than the padded axis"};
  const Line in_bounds = {kInBounds, "an index lies inside its own component"};
  switch (use) {
    case kUnary:
      return {{kRefusal, "the output is ragged as the first input is"}};
    case kBroadcast:
      return {same, dense};
    case kMatMul:
      return {{kRefusal, "the ragged axis holds the rows of A, or is a batch axis"}, same, dense};
    case kTranspose:
      return {{kRefusal, "the component axis stays before the ragged axis"}};
    case kSqueeze:
      return {{kRefusal, "the axes are listed, and are dense"}};
    case kUnsqueeze:
      return {{kRefusal, "only the data is ragged"}};
    case kReduction:
    case kSoftmax:
      return {{kRefusal, "the component axis is taken only with the ragged axis"}};
    case kNorm:
      return {{kRefusal, "the axes that are normalised are dense"}, same, dense};
    case kGather:
      return {{kRefusal, "the axis is the ragged one, and the indices are dense"}, in_bounds};
    case kGatherElements:
      return {{kRefusal, "the axis is the ragged one"}, in_bounds};
    case kAsNested:
      return {{kRefusal, "no input is ragged"}, offsets};
    case kUnnest:
      return {};
    case kToPadded:
      return {fits};
    case kFromPadded:
      return {{kRefusal, "padded is dense"}, offsets, fits};
  }
  return {};
}

}  // namespace shapeproof::ragged
