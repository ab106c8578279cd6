#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/formats/input_file.h"

namespace shapeproof {

// Tensors this small are read with the graph. They are the shapes and axes that every check reads.
inline constexpr size_t kSmallTensorBytes = 1024;

// The bytes of a model, in memory of our own. The messages of errors leave out the path.
class ModelFile {
 public:
  // Has no further need of the file.
  static absl::StatusOr<std::shared_ptr<const ModelFile>> Whole(const std::string& path);
  // Of an ONNX file, all but the elements of tensors that are not small.
  static absl::StatusOr<std::shared_ptr<const ModelFile>> Outline(const std::string& path);
  static absl::StatusOr<std::shared_ptr<const ModelFile>> CopyOf(std::string_view bytes);

  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  bool is_whole() const { return source_ == nullptr; }
  // Empty for a copy.
  const std::string& absolute_path() const { return path_; }
  // In an outline, zeros stand for what is left out.
  std::string_view bytes() const { return {address_, size_}; }

  // These give what the file has at a `part` of bytes(), whether it is left out or not.
  absl::Status Read(std::string_view part, void* to) const;
  absl::StatusOr<std::string> Read(std::string_view part) const;
  absl::Status ReadInPieces(std::string_view part, const TakeBytes& take) const;

  // Takes `part` of a whole file, and the pages around it, out of the process's resident memory.
  // They stay readable.
  void Evict(std::string_view part) const;

 private:
  ModelFile() = default;
  static absl::StatusOr<std::shared_ptr<ModelFile>> OfZeros(size_t size, int sharing);

  char* address_ = nullptr;  // Null for an empty file.
  size_t size_ = 0;
  std::string path_;
  std::shared_ptr<const InputFile> source_;  // Of an outline.
};

}  // namespace shapeproof
