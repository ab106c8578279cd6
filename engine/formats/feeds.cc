#include "engine/formats/feeds.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/numpy/npy.h"
#include "engine/formats/numpy/npz.h"
#include "engine/formats/onnx/tensor.h"
#include "protozero/exception.hpp"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFirstTestData = "test_data_set_0";

bool HoldsOneTensor(const fs::path& path) {
  return path.extension() == ".npy" || path.extension() == ".pb";
}

// Where the sign is in NAME=FILE.
size_t EndOfName(const std::string& source) {
  std::error_code error;
  return fs::exists(source, error) ? std::string::npos : source.find('=');
}

// It has a name only if the file gives one.
absl::StatusOr<NamedTensor> ReadTensor(const fs::path& path) try {
  if (path.extension() == ".pb") {
    SP_ASSIGN_OR_RETURN(const auto file, ModelFile::Whole(path));
    SP_ASSIGN_OR_RETURN(const NamedStoredTensor stored,
                        OnnxTensorReader(path, file).ReadDense(file->bytes()));
    SP_ASSIGN_OR_RETURN(Tensor tensor, stored.tensor.load());
    return NamedTensor{stored.name, std::move(tensor)};
  }
  SP_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  size_t offset = 0;
  const ReadBytes read = [&](void* buffer, size_t size) {
    if (size > file->size() - offset) return Malformed("the array ends early");
    return file->Read(std::exchange(offset, offset + size), size, buffer);
  };
  SP_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(read, file->size()));
  return NamedTensor{"", std::move(tensor)};
} catch (const protozero::exception&) {
  return Malformed("it is not an ONNX tensor");
}

class FeedReader {
 public:
  explicit FeedReader(const std::vector<std::string>& input_names) : names_(input_names) {}

  absl::Status Add(const std::string& source) {
    std::error_code error;
    if (fs::is_directory(source, error)) return AddFolder(source);
    if (const size_t equals = EndOfName(source); equals != std::string::npos) {
      return AddFile(source.substr(equals + 1), source.substr(0, equals));
    }
    if (HoldsOneTensor(source)) return AddFile(source, "");
    SP_ASSIGN_OR_RETURN(std::vector<NamedTensor> arrays, ReadNpz(source));
    for (NamedTensor& array : arrays) SP_RETURN_IF_ERROR(Keep(std::move(array), source));
    return absl::OkStatus();
  }

  std::vector<NamedTensor> Take() { return std::move(feeds_); }

 private:
  bool IsInput(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

  std::string NameOf(const fs::path& path, const std::string& stored) const {
    std::string stem = path.stem();
    if (IsInput(stored)) return stored;
    if (IsInput(stem)) return stem;
    absl::string_view digits = stem;
    size_t number = 0;
    if (absl::ConsumePrefix(&digits, "input_") && absl::SimpleAtoi(digits, &number)) {
      return number < names_.size() ? names_[number] : stem;
    }
    return names_.size() == 1 ? names_[0] : stem;
  }

  absl::Status AddFile(const fs::path& path, const std::string& name) {
    SP_ASSIGN_OR_RETURN(NamedTensor feed, Within(path, ReadTensor(path)));
    feed.name = name.empty() ? NameOf(path, feed.name) : name;
    return Keep(std::move(feed), path);
  }

  absl::Status AddFolder(const fs::path& folder) {
    std::error_code error;
    std::set<fs::path> files;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      const std::string stem = entry->path().stem();
      if (HoldsOneTensor(*entry) && (IsInput(stem) || !stem.starts_with("output_")))
        files.insert(*entry);
    }
    if (error) return Within(folder, Malformed("cannot list the folder: ", error.message()));
    if (files.empty() && fs::is_directory(folder / kFirstTestData, error)) {
      return AddFolder(folder / kFirstTestData);
    }
    if (files.empty()) return Within(folder, Malformed("it has no .pb or .npy file of inputs"));
    for (const fs::path& file : files) SP_RETURN_IF_ERROR(AddFile(file, ""));
    return absl::OkStatus();
  }

  absl::Status Keep(NamedTensor feed, const std::string& source) {
    if (!given_.insert(feed.name).second) {
      return Within(source, Malformed("input '", feed.name, "' is given twice"));
    }
    feeds_.push_back(std::move(feed));
    return absl::OkStatus();
  }

  const std::vector<std::string>& names_;
  std::vector<NamedTensor> feeds_;
  std::set<std::string> given_;
};

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> ReadFeeds(const std::vector<std::string>& sources,
                                                   const std::vector<std::string>& input_names) {
  FeedReader reader(input_names);
  for (const std::string& source : sources) SP_RETURN_IF_ERROR(reader.Add(source));
  return reader.Take();
}

std::vector<std::string> FeedFiles(const std::vector<std::string>& sources) {
  std::vector<std::string> files;
  for (const std::string& source : sources) {
    const size_t equals = EndOfName(source);
    files.push_back(equals == std::string::npos ? source : source.substr(equals + 1));
    for (const fs::path& folder : {fs::path(source), fs::path(source) / kFirstTestData}) {
      std::error_code error;
      for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
        if (HoldsOneTensor(*entry)) files.push_back(entry->path());
      }
    }
  }
  return files;
}

}  // namespace shapeproof
