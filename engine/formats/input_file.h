#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace shapeproof {

using TakeBytes = std::function<absl::Status(std::string_view)>;

// A regular file as it was when it was opened: a read gives those bytes, or an error. It is never
// mapped, since whoever exports it again would then change our memory or end the process.
// The messages of errors leave out the path. Threads may share it.
class InputFile {
 public:
  static absl::StatusOr<std::shared_ptr<const InputFile>> Open(const std::string& path);

  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& absolute_path() const { return path_; }
  size_t size() const { return static_cast<size_t>(opened_.st_size); }

  absl::Status Read(size_t offset, size_t size, void* to) const;
  absl::Status ReadInPieces(size_t offset, size_t size, const TakeBytes& take) const;
  // False too if either cannot be read.
  bool HasSameBytes(const InputFile& other) const;

 private:
  InputFile(std::string path, int descriptor, const struct stat& opened)
      : path_(std::move(path)), descriptor_(descriptor), opened_(opened) {}

  std::string path_;
  int descriptor_;  // Negative if the file is opened anew for each read.
  struct stat opened_;
};

absl::StatusOr<std::string> ReadWholeFile(const std::string& path);

}  // namespace shapeproof
