#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/held_signals.h"
#include "engine/formats/input_file.h"

namespace shapeproof {

// Puts external data beside a model that is about to be written. No file is ever overwritten. Those
// that this makes are removed again unless they are kept, even if a signal ends the process.
class DataCopies {
 public:
  DataCopies(std::filesystem::path model, size_t file_count)
      : model_(std::move(model)), file_count_(file_count) {}
  DataCopies(const DataCopies&) = delete;
  DataCopies& operator=(const DataCopies&) = delete;
  ~DataCopies();

  // The location by which the model finds the bytes of `data`, which it now has at `location`.
  absl::StatusOr<std::string> Provide(const std::string& location, const InputFile& data);
  void Keep() { made_.clear(); }

 private:
  bool Serves(const std::string& location, const InputFile& data) const;
  absl::Status Fill(const std::filesystem::path& copy, const InputFile& data) const;

  HeldSignals signals_;
  std::filesystem::path model_;
  size_t file_count_;
  std::vector<std::filesystem::path> made_;
};

}  // namespace shapeproof
