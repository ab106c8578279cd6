#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace shapeproof {

// A regular file, mapped read-only.
class MappedFile {
 public:
  // The message of an error leaves out the path.
  static absl::StatusOr<std::shared_ptr<const MappedFile>> Open(const std::string& path);
  // A file that exists only in memory.
  static absl::StatusOr<std::shared_ptr<const MappedFile>> CopyOf(std::string_view bytes);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

  // Off, a reader that skips most of the file does not make the kernel fetch it from disk.
  void SetReadAhead(bool enabled) const;

  // Takes `part` of bytes(), and the pages around it, out of resident memory. They stay readable.
  // Touching one byte can map megabytes around it, so skipping a weight is not enough to keep it
  // out.
  void Evict(std::string_view part) const;

 private:
  MappedFile(void* address, size_t size) : address_(address), size_(size) {}

  void* address_;  // Null for an empty file.
  size_t size_;
};

}  // namespace shapeproof
