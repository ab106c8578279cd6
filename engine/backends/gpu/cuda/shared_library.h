#pragma once

#include <dlfcn.h>

#include <string>

#include "absl/status/status.h"

namespace shapeproof::cuda {

// A library that is opened when it is first needed, and stays for as long as the process.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_LAZY)) {
    if (handle_ == nullptr) NoteError();
  }

  // Null if the library or the function is missing.
  template <typename Function>
  Function Find(const char* name) {
    void* found = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (found == nullptr && status_.ok()) NoteError();
    return reinterpret_cast<Function>(found);
  }

  const absl::Status& status() const { return status_; }

 private:
  void NoteError() {
    const char* why = dlerror();
    status_ = absl::UnavailableError(
        std::string("a CUDA library is missing; put its folder in LD_LIBRARY_PATH: ") +
        (why != nullptr ? why : ""));
  }

  void* handle_;
  absl::Status status_;
};

// In a struct that has a SharedLibrary called `library`, declares one of its functions.
#define SP_IMPORT(function) \
  const decltype(&::function) function = library.Find<decltype(&::function)>(#function)

}  // namespace shapeproof::cuda
