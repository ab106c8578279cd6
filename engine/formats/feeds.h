#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/types/tensor.h"

namespace shapeproof {

// The tensors for a model whose inputs have these names. A source is one of:
//   an .npz file;
//   NAME=FILE, for one array in a .npy file or a TensorProto in a .pb file;
//   such a file alone, which is named by the tensor, the file's name, or the model's only input;
//   a folder of them, such as ONNX's test data, where input_N.pb is input number N.
absl::StatusOr<std::vector<NamedTensor>> ReadFeeds(const std::vector<std::string>& sources,
                                                   const std::vector<std::string>& input_names);

// The files that such sources may stand for.
std::vector<std::string> FeedFiles(const std::vector<std::string>& sources);

}  // namespace shapeproof
